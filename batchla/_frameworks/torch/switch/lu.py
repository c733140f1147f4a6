"""ATen's LU family. Its pivots count from 1."""

import functools
from typing import Any

import torch

from batchla._core.table import CONJUGATE, TRANSPOSE
from batchla._frameworks.torch.direct import for_switch
from batchla._frameworks.torch.switch.conventions import as_pytorchs, by_columns, is_vector, require
from batchla._ops.lu import FUSED, LU_FACTOR, WITH_FACTORS

# The operations whose own kernels factor the transpose of a real contiguous matrix.
_transposing: set[str] = set()


def learn_conventions() -> None:
    """Their derivatives expect those factors, and PyTorch's releases differ in which they are."""
    a, aten = torch.tensor([[2, 1], [0, 1]], dtype=torch.float32, device="cpu"), torch.ops.aten
    factors = {
        "det": aten._linalg_det(a)[1],
        "slogdet": aten._linalg_slogdet(a)[2],
        "solve": aten._linalg_solve_ex(a, a)[1],
    }
    _transposing.update(name for name, lu in factors.items() if lu[1, 0])


def lu_factor(a: Any, *, pivot: bool = True, check_errors: bool = False) -> Any:
    require(pivot)
    lu, pivots, info = for_switch(LU_FACTOR, (a,), checks=check_errors)
    return lu, pivots.add_(1), as_pytorchs(info)


def _solved(lu: Any, pivots: Any, b: Any, left: bool, adjoint: bool, out: Any = None) -> Any:
    """From the right, X A = B is A^H X^H = B^H."""
    flags = TRANSPOSE | CONJUGATE if adjoint == left else 0
    (x,) = for_switch(WITH_FACTORS["solve"], (lu, pivots, b if left else b.mH), flags, out=out)
    return x if left else x.conj_physical_().mT


def lu_solve(lu: Any, pivots: Any, b: Any, *, left: bool = True, adjoint: bool = False) -> Any:
    require(pivots.dtype is torch.int32 and pivots.shape == lu.shape[:-1])
    return _solved(lu, pivots - 1, b, left, adjoint)


def solve(a: Any, b: Any, *, left: bool = True, check_errors: bool = False) -> Any:
    vector = is_vector(a, b)
    columns = b.unsqueeze(-1) if vector else b
    require((left or not vector) and "solve" not in _transposing)
    lu, pivots, info = for_switch(LU_FACTOR, (a,), checks=check_errors)
    # PyTorch lays out a stack of vectors as if it were one of matrices.
    out = by_columns(tuple(a.shape[:-1]), a).unsqueeze(-1) if vector and a.ndim > 2 else None
    x = _solved(lu, pivots, columns, left, False, out)
    return x.squeeze(-1) if vector else x, lu, pivots.add_(1), as_pytorchs(info)


def inv(a: Any, *, check_errors: bool = False) -> Any:
    # PyTorch's own kernel calls three others, so passing a small call on would double its time.
    # A few matrices would leave most lanes of the CPU's vectors idle.
    backend = "lapack" if a.shape[-1] > 12 and a.numel() < 8 * a.shape[-1] ** 2 else None
    x, info = for_switch(FUSED["inv"], (a,), informs=True, checks=check_errors, on_host=backend)
    return x, as_pytorchs(info)


def _determinant(name: str, a: Any) -> Any:
    is_turned = name in _transposing and a.is_contiguous() and not a.is_complex()
    lu, pivots, _ = for_switch(LU_FACTOR, (a.mT if is_turned else a,))
    return *for_switch(WITH_FACTORS[name], (lu, pivots)), lu, pivots.add_(1)


det, slogdet = (functools.partial(_determinant, name) for name in ("det", "slogdet"))
