"""The LU family: factors, solves, inverses and determinants."""

from typing import Any, Literal

from batchla._core.table import FACTORED, NO_PIVOTING, UPPER
from batchla._frontend.entry import run
from batchla._frontend.flags import is_set
from batchla._frontend.signature import Argument, Operation
from batchla._ops import condition
from batchla._ops.cholesky import POSITIVE_SOLVE
from batchla._ops.common import (
    DIRECT,
    INFO,
    SQUARE,
    Array,
    Backend,
    Returns,
    Trans,
    chosen,
    trans_flags,
    with_common_keywords,
)
from batchla._ops.lu_result import PIVOTS, LUResult, SlogdetResult, consumers

FUSED = consumers("", (SQUARE,), 0)
WITH_FACTORS = consumers("lu_", (Argument("lu", "a", "nn"), PIVOTS), FACTORED)
_PLAIN_SOLVES = {"gen": FUSED["solve"], "pos": POSITIVE_SOLVE}
LU_FACTOR = Operation(
    "lu_factor",
    "lu_factor",
    [Argument("a", "a", "mn")],
    [Argument("lu", "x", "mn"), PIVOTS, INFO],
    result=LUResult,
    fusion=DIRECT,
)


@with_common_keywords
def lu_factor(
    a: Array,
    *,
    pivot: bool = True,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[LUResult]:
    """Factor each matrix as P L U. This never raises for a matrix's values, and never waits.

    Parameters
    ----------
    a : (..., m, n) array
    pivot : bool
        Exchange rows by LAPACK's rule. If false, a zero pivot makes that matrix's factors NaN.

    Returns
    -------
    LUResult
        A singular matrix has valid factors, and its first zero pivot in ``info``. An earlier
        result may be given as `out`.

    Examples
    --------
    >>> factors = batchla.lu_factor([[1.0, 2.0], [4.0, 4.0]])
    >>> factors.pivots
    array([1, 1], dtype=int32)
    >>> factors.solve([3.0, 8.0])
    array([1., 1.])
    """
    flags = 0 if is_set("lu_factor", "pivot", pivot) else NO_PIVOTING
    if not isinstance(out, LUResult):
        return run(LU_FACTOR, (a,), flags, check, return_info, out, stream, backend)
    run(LU_FACTOR, (a,), flags, check, False, out._arrays(), stream, backend)
    return (out, out.info) if is_set("lu_factor", "return_info", return_info) else out


@with_common_keywords
def lu_solve(
    factors: LUResult | tuple[Array, Array],
    b: Array,
    *,
    trans: Trans = "N",
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Solve ``a @ x == b`` with the factors of a.

    Parameters
    ----------
    factors : LUResult or (lu, pivots)
        From `lu_factor`, or in SciPy's form, with pivots counted from 0.
    b : (..., n, k) or (n,) array
    trans : {"N", "T", "C", 0, 1, 2}
        Solve with a, its transpose or its conjugate transpose.

    Returns
    -------
    x : (..., n, k) or (..., n) array
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is singular, or has a pivot out of range, for which ``info`` is -2.

    Examples
    --------
    >>> factors = batchla.lu_factor([[1.0, 2.0], [4.0, 4.0]])
    >>> batchla.lu_solve(factors, [5.0, 6.0], trans="T")
    array([1., 1.])
    """
    flags = trans_flags("lu_solve", trans)
    if isinstance(factors, LUResult):
        return factors.solve(
            b, trans, check=check, return_info=return_info, out=out, stream=stream, backend=backend
        )
    if not isinstance(factors, tuple | list) or len(factors) != 2:
        raise TypeError(
            "lu_solve: factors must be an LUResult or a pair (lu, pivots), "
            f"not {type(factors).__name__}."
        )
    return run(
        WITH_FACTORS["solve"], (*factors, b), flags, check, return_info, out, stream, backend
    )


@with_common_keywords
def solve(
    a: Array,
    b: Array,
    *,
    assume_a: Literal["gen", "pos", "sym", "her"] = "gen",
    lower: bool = True,
    rcond: float | None = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Solve ``a @ x == b`` for each matrix, by LU with partial pivoting or by Cholesky.

    Parameters
    ----------
    a : (..., n, n) array
    b : (..., n, k) or (n,) array
        As in NumPy 2, b is a vector only if it is 1-D. For a stack of vectors, pass
        ``b[..., None]``.
    assume_a : {"gen", "pos", "sym", "her"}
        All but "gen" read only one triangle. They say that a is Hermitian and positive definite,
        that it is symmetric, or that it is Hermitian.
    lower : bool
        Which triangle they read.
    rcond : float, optional
        A matrix whose estimate from `batchla.rcond` is below this fails, with an ``info`` of n + 1.

    Returns
    -------
    x : (..., n, k) or (..., n) array
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is singular or too ill-conditioned, or with "pos" is not positive definite.

    Examples
    --------
    >>> a = [[[2.0, 0.0], [0.0, 4.0]], [[1.0, 1.0], [1.0, 1.0]]]
    >>> x, info = batchla.solve(a, [2.0, 2.0], return_info=True)
    >>> x
    array([[1. , 0.5],
           [nan, nan]])
    >>> info
    array([0, 2], dtype=int32)
    """
    flags = 0
    if assume_a != "gen":
        chosen("solve", "assume_a", assume_a, condition.SOLVES)
        flags = 0 if is_set("solve", "lower", lower) else UPPER
    if rcond is None and assume_a in _PLAIN_SOLVES:
        return run(_PLAIN_SOLVES[assume_a], (a, b), flags, check, return_info, out, stream, backend)
    least = condition.least_rcond("solve", rcond)
    operation = condition.SOLVES[assume_a]
    return run(operation, (a, b), flags, check, return_info, out, stream, backend, least)


@with_common_keywords
def inv(
    a: Array,
    *,
    rcond: float | None = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Invert each matrix.

    Parameters
    ----------
    a : (..., n, n) array
    rcond : float, optional
        A matrix whose estimate from `batchla.rcond` is below this fails, with an ``info`` of n + 1.

    Returns
    -------
    (..., n, n) array
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is singular or too ill-conditioned.

    Examples
    --------
    >>> batchla.inv([[2.0, 1.0], [1.0, 1.0]])
    array([[ 1., -1.],
           [-1.,  2.]])
    """
    if rcond is None:
        return run(FUSED["inv"], (a,), 0, check, return_info, out, stream, backend)
    least = condition.least_rcond("inv", rcond)
    return run(condition.INVERT, (a,), 0, check, return_info, out, stream, backend, least)


@with_common_keywords
def det(
    a: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return each matrix's determinant. The product overflows only if its value does.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    (...) array
        0 for a singular matrix, and NaN for one that is not finite.

    Examples
    --------
    >>> batchla.det([[1.0, 2.0], [4.0, 4.0]])
    np.float64(-4.0)
    """
    return run(FUSED["det"], (a,), 0, check, return_info, out, stream, backend)


@with_common_keywords
def slogdet(
    a: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[SlogdetResult]:
    """Return the sign of each determinant, and the natural logarithm of its modulus.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    sign, logabsdet : (...) arrays, in a named tuple
        (0, -inf) for a singular matrix, and NaN for one that is not finite.

    Examples
    --------
    >>> batchla.slogdet([[0.0, 1.0], [1.0, 0.0]])
    SlogdetResult(sign=np.float64(-1.0), logabsdet=np.float64(0.0))
    """
    return run(FUSED["slogdet"], (a,), 0, check, return_info, out, stream, backend)
