"""ATen's Cholesky family and triangular solves."""

from typing import Any

from batchla._core.table import CONJUGATE, TRANSPOSE, UNIT_DIAGONAL, UPPER
from batchla._frameworks.torch.direct import for_switch
from batchla._frameworks.torch.switch.conventions import as_pytorchs, by_columns, no_prior
from batchla._ops.cholesky import CHOLESKY, CHOLESKY_SOLVE, STORED_INV
from batchla._ops.triangular import TRIANGULAR_SOLVE


def cholesky(a: Any, *, upper: bool = False, check_errors: bool = False) -> Any:
    factor, info = for_switch(CHOLESKY, (a,), UPPER * upper, informs=True, checks=check_errors)
    return factor, as_pytorchs(info)


def cholesky_solve(b: Any, factor: Any, upper: bool) -> Any:
    if b.is_cuda and min(b.shape[-2:]) > 24:  # Two kernels are then faster than one.
        for flags in (
            (UPPER | TRANSPOSE | CONJUGATE, UPPER) if upper else (0, TRANSPOSE | CONJUGATE)
        ):
            (b,) = for_switch(TRIANGULAR_SOLVE, (factor, b), flags)
        return b
    return for_switch(CHOLESKY_SOLVE, (factor, b), UPPER * upper)[0]


def cholesky_inverse(factor: Any, upper: bool = False) -> Any:
    return for_switch(STORED_INV, (factor, no_prior(factor)), UPPER * upper, checks=True)[0]


def solve_triangular(
    a: Any, b: Any, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    """From the right, X A = B is A^T X^T = B^T."""
    flags = UPPER * upper | UNIT_DIAGONAL * unitriangular
    if left:
        return for_switch(TRIANGULAR_SOLVE, (a, b), flags)[0]
    return for_switch(TRIANGULAR_SOLVE, (a, b.mT), flags | TRANSPOSE, by_columns=0)[0].mT


def triangular_solve(
    b: Any, a: Any, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    """The older form, which also returns a copy of the matrix."""
    flags = UPPER * upper | TRANSPOSE * transpose | UNIT_DIAGONAL * unitriangular
    (x,) = for_switch(TRIANGULAR_SOLVE, (a, b), flags)
    return x, by_columns((*x.shape[:-2], *a.shape[-2:]), a).copy_(a)
