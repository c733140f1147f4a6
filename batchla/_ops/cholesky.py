"""Cholesky factors of Hermitian positive definite matrices, and what is computed from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from batchla._core.table import FACTORED, UPPER
from batchla._frontend.entry import run
from batchla._frontend.errors import not_positive_definite, singular
from batchla._frontend.flags import is_set
from batchla._frontend.signature import Argument, Operation
from batchla._ops.common import (
    DIRECT,
    INFO,
    INVERSE,
    PRIOR,
    SOLUTION,
    SQUARE,
    Array,
    B,
    Backend,
    Returns,
    with_common_keywords,
)
from batchla._ops.stored import Stored

_MADE, _GIVEN = Argument("factor", "x", "nn"), Argument("factor", "a", "nn")


def _side(name: str, upper: bool) -> int:
    return UPPER if is_set(name, "upper", upper) else 0


def _stored(
    name: str, routine: str, more: list[Argument], output: Argument, results: str
) -> Operation:
    return Operation(
        f"CholeskyResult.{name}",
        routine,
        [_GIVEN, PRIOR, *more],
        [output],
        flags=FACTORED,
        fault=not_positive_definite(results),
        fusion=DIRECT,
    )


POSITIVE_SOLVE = Operation(
    "solve",
    "cholesky_solve",
    [SQUARE, B],
    [SOLUTION],
    fault=not_positive_definite("solutions"),
    fusion=DIRECT,
)
CHOLESKY = Operation(
    "cholesky",
    "cholesky_factor",
    [SQUARE],
    [_MADE],
    fault=not_positive_definite("factors"),
    fusion=DIRECT,
)
_FACTOR = Operation(
    "cholesky_factor",
    "cholesky_factor",
    [SQUARE],
    [_MADE, INFO],
    result=lambda *arrays: arrays,
    fusion=DIRECT,
)
CHOLESKY_SOLVE = Operation(
    "cholesky_solve",
    "cholesky_solve",
    [_GIVEN, B],
    [SOLUTION],
    flags=FACTORED,
    fault=singular("solutions"),
    fusion=DIRECT,
)
_STORED_SOLVE = _stored("solve", "cholesky_solve", [B], SOLUTION, "solutions")
STORED_INV = _stored("inv", "cholesky_invert", [], INVERSE, "inverses")
_STORED_LOGDET = _stored("logdet", "logdet", [], Argument("logdet", "logarithm", ""), "logarithms")


@dataclass(frozen=True, eq=False, repr=False)
class CholeskyResult(Stored):
    """The factors from `cholesky_factor`. Its methods raise for a matrix that was not factored.

    Attributes
    ----------
    factor : (..., n, n) array
        As from `cholesky`.
    upper : bool
        Whether the factor is upper triangular.
    info : (...) int32 array
        0, or the order of the first leading minor that is not positive, or -1 if the matrix was
        not finite.
    """

    __module__ = "batchla"

    factor: Array
    upper: bool
    info: Array

    def _run(self, operation: Operation, more: tuple[Array, ...], *keywords: Any) -> Any:
        flags = _side("CholeskyResult", self.upper)
        return run(operation, (self.factor, self.info, *more), flags, *keywords)

    @with_common_keywords
    def solve(
        self,
        b: Array,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Solve with the factors, as `cholesky_solve` does."""
        return self._run(_STORED_SOLVE, (b,), check, return_info, out, stream, backend)

    @with_common_keywords
    def inv(
        self,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Return the inverses of the matrices that were factored, with both triangles."""
        return self._run(STORED_INV, (), check, return_info, out, stream, backend)

    @with_common_keywords
    def logdet(
        self,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Return the natural logarithms of their determinants, which are real."""
        return self._run(_STORED_LOGDET, (), check, return_info, out, stream, backend)


@with_common_keywords
def cholesky(
    a: Array,
    *,
    upper: bool = False,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the lower triangular L with ``a == L @ L.mT.conj()``, or its conjugate transpose.

    Parameters
    ----------
    a : (..., n, n) array
        Only one triangle is read, and only the real part of its diagonal.
    upper : bool
        Read the upper triangle, and return the upper factor.

    Returns
    -------
    (..., n, n) array
        Zero in the other triangle. All NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not positive definite.

    Examples
    --------
    >>> batchla.cholesky([[4.0, 2.0], [2.0, 10.0]])
    array([[2., 0.],
           [1., 3.]])
    """
    return run(CHOLESKY, (a,), _side("cholesky", upper), check, return_info, out, stream, backend)


@with_common_keywords
def cholesky_factor(
    a: Array,
    *,
    upper: bool = False,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[CholeskyResult]:
    """Factor as `cholesky` does, but report failures in the result. This never waits.

    Returns
    -------
    CholeskyResult
        An earlier result with the same `upper` may be given as `out`.

    Examples
    --------
    >>> factors = batchla.cholesky_factor([[[4.0]], [[-1.0]]])
    >>> factors.info
    array([0, 1], dtype=int32)
    """
    flags = _side("cholesky_factor", upper)
    return_info = is_set("cholesky_factor", "return_info", return_info)
    reused = isinstance(out, CholeskyResult)
    if reused and out.upper != bool(upper):
        raise ValueError(f"cholesky_factor: out has upper={out.upper}, but the call has {upper}.")
    arrays = (out.factor, out.info) if reused else out
    factor, info = run(_FACTOR, (a,), flags, check, False, arrays, stream, backend)
    result = out if reused else CholeskyResult(factor, bool(upper), info)
    return (result, info) if return_info else result


@with_common_keywords
def cholesky_solve(
    factor: CholeskyResult | Array,
    b: Array,
    *,
    upper: bool = False,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Solve ``a @ x == b`` with the Cholesky factor of a.

    Parameters
    ----------
    factor : CholeskyResult or (..., n, n) array
        Only its triangle is read.
    b : (..., n, k) or (n,) array
    upper : bool
        Whether an array `factor` is upper triangular. A result knows this itself.

    Returns
    -------
    x : (..., n, k) or (..., n) array
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a result's matrix was not positive definite, or an array has a zero on its diagonal.

    Examples
    --------
    >>> batchla.cholesky_solve([[2.0, 0.0], [1.0, 3.0]], [6.0, 12.0])
    array([1., 1.])
    """
    if isinstance(factor, CholeskyResult):
        return factor._run(_STORED_SOLVE, (b,), check, return_info, out, stream, backend)
    if isinstance(factor, tuple) and len(factor) == 2 and np.ndim(factor[0]) > np.ndim(factor[1]):
        raise ValueError(
            "cholesky_solve: factor is a pair (c, lower), as from SciPy's cho_factor. Write "
            "cholesky_solve(c, b, upper=not lower), or make the factors with cholesky_factor."
        )
    flags = _side("cholesky_solve", upper)
    return run(CHOLESKY_SOLVE, (factor, b), flags, check, return_info, out, stream, backend)
