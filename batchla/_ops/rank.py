"""What depends on a matrix's numerical rank: least squares, the pseudoinverse, and the rank."""

import enum
import itertools
import math
from typing import Any, NamedTuple

from batchla._core.table import ABSOLUTE, ATOL_ALONE, HERMITIAN, SPECTRUM
from batchla._frontend.entry import run
from batchla._frontend.errors import not_converged
from batchla._frontend.flags import is_set
from batchla._frontend.request import CutoffRule
from batchla._frontend.signature import Argument, Operation
from batchla._ops.common import (
    ITERATIVE,
    MATRIX,
    SOLUTION,
    SQUARE,
    TALL_B,
    Array,
    Backend,
    Returns,
    host_number,
    with_common_keywords,
)

_DOUBLE_EPSILON = 2.0**-52


def _standard_cutoff(epsilon: float, m: int, n: int) -> float:
    """NumPy's, but in single precision that would soon pass the values of an ordinary tall matrix.

    There it stops growing somewhat above the rounding errors of dependent columns.
    """
    if epsilon == _DOUBLE_EPSILON:
        return epsilon * max(m, n)
    return epsilon * min(max(m, n), max(32, 2 * min(m, n)))


class _Unset(enum.Enum):
    UNSET = enum.auto()


class LstsqResult(NamedTuple):
    """From `lstsq`."""

    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array | None = None


def _declare_lstsq(flags: int, *more: Argument) -> Operation:
    residuals, rank = Argument("residuals", "residuals", "k"), Argument("rank", "rank", "")
    return Operation(
        "lstsq",
        "lstsq",
        [MATRIX, TALL_B],
        [SOLUTION, residuals, rank, *more],
        flags=flags,
        result=LstsqResult,
        fault=not_converged("solutions"),
        fusion=ITERATIVE,
    )


LSTSQ = _declare_lstsq(SPECTRUM, Argument("singular_values", "values", "r"))
FAST_LSTSQ = _declare_lstsq(0)


def _declare(name: str, hermitian: bool, tolerance: str | None, has_atol: bool) -> Operation:
    if name == "pinv":
        a, output = MATRIX, Argument("x", "x", "nn" if hermitian else "nm")
    else:
        a, output = Argument("A", "a", "mk"), Argument("rank", "rank", "")
    inputs = [SQUARE if hermitian else a]
    if tolerance:
        inputs.append(Argument(tolerance, "cutoff", ""))
    if has_atol:
        inputs.append(Argument("atol", "atol", ""))
    flags = HERMITIAN if hermitian else 0
    return Operation(
        name, name, inputs, [output], flags=flags, fault=not_converged("results"), fusion=ITERATIVE
    )


_WITH_CUTOFF = {
    (name, *options): _declare(name, *options)
    for name, keyword in (("pinv", "rcond"), ("matrix_rank", "tol"))
    for options in itertools.product((False, True), (None, keyword, "rtol"), (False, True))
}


def _number(name: str, keyword: str, value: Any) -> float | None:
    """Return a tolerance, or None if it is not one number."""
    number = host_number(value)
    if number is not None and math.isnan(number):
        raise ValueError(f"{name}: {keyword} must not be NaN.")
    return number


def _run_with_tolerances(
    name: str,
    a: Array,
    hermitian: bool,
    tolerance: tuple[str, Any, CutoffRule],
    atol: Any,
    *keywords: Any,
) -> Any:
    """`tolerance` is the keyword, value and default of the one that is not `atol`."""
    keyword, value, default = tolerance
    number, least = _number(name, keyword, value), _number(name, "atol", atol)
    in_array, has_atols = value is not None and number is None, atol is not None and least is None
    operation = _WITH_CUTOFF[
        name, is_set(name, "hermitian", hermitian), keyword if in_array else None, has_atols
    ]
    operands = a, *[value] * in_array, *[atol] * has_atols
    flags = ABSOLUTE if keyword == "tol" else 0
    if value is None and (has_atols or least):
        flags |= ATOL_ALONE
    cutoff = None if in_array else default if number is None else lambda *_: number
    return run(operation, operands, flags, *keywords, cutoff, least or 0.0)


@with_common_keywords
def lstsq(
    a: Array,
    b: Array,
    rcond: float | None = None,
    *,
    compute_s: bool = True,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[LstsqResult]:
    """Return the shortest x that minimises ``norm(a @ x - b)``, for a of any shape and rank.

    Parameters
    ----------
    a : (..., m, n) array
    b : (..., m, k) or (m,) array
    rcond : float, optional
        Singular values up to this times the largest count as zero. The default is max(m, n) times
        the epsilon of the result's dtype, and in single precision at most max(32, 2 min(m, n))
        times it. As in NumPy, 0 or less means the roundoff.
    compute_s : bool
        False is the fast form. It finds the singular values only of those matrices whose full rank
        it cannot prove, and does not return them.

    Returns
    -------
    A named tuple, with NaN and a rank of -1 for a matrix that fails:

    solution : (..., n, k) or (..., n) array
    residuals : (..., k) real array
        The squared 2-norm of each column of ``b - a @ x``, with k = 1 for a vector.
    rank : (...) int32 array
    singular_values : (..., min(m, n)) real array or None

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> x, _, rank, _ = batchla.lstsq([[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]], [2.0, 4.0, 6.0])
    >>> x, rank
    (array([1., 1.]), np.int32(1))
    """
    number = _number("lstsq", "rcond", rcond)
    if rcond is not None and number is None:
        raise TypeError(f"lstsq: rcond must be None or a real number, not {rcond!r}.")
    cutoff = (
        _standard_cutoff if number is None else lambda eps, *_: number if number > 0 else eps / 2
    )
    if isinstance(out, tuple) and out and out[-1] is None:
        out = out[:-1]
    operation = LSTSQ if is_set("lstsq", "compute_s", compute_s) else FAST_LSTSQ
    return run(operation, (a, b), 0, check, return_info, out, stream, backend, cutoff)


def _pinv_default(epsilon: float, m: int, n: int) -> float:
    return 1e-15 if epsilon == _DOUBLE_EPSILON else _standard_cutoff(epsilon, m, n)


@with_common_keywords
def pinv(
    a: Array,
    rcond: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = _Unset.UNSET,
    atol: Any = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the Moore-Penrose pseudoinverse of each matrix.

    Parameters
    ----------
    a : (..., m, n) array
    rcond : float or (...) array, optional
        Singular values up to this times the largest count as zero. The default is 1e-15 in double
        precision, and that of `lstsq` in single.
    hermitian : bool
        The matrices are Hermitian. Only their lower triangles are read.
    rtol : float, (...) array or None, optional
        Another name for `rcond`, but None means the default of `lstsq` in any precision.
    atol : float or (...) array, optional
        Singular values up to this count as zero too. Where it is positive, as in PyTorch, the
        default of the relative tolerance is 0.

    Returns
    -------
    (..., n, m) array
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> batchla.pinv([[1.0, 1.0], [1.0, 1.0]])
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    if rtol is _Unset.UNSET:
        tolerance = "rcond", rcond, _pinv_default
    elif rcond is None:
        tolerance = "rtol", rtol, _standard_cutoff
    else:
        raise ValueError("pinv: give rcond or rtol, not both.")
    keywords = check, return_info, out, stream, backend
    return _run_with_tolerances("pinv", a, hermitian, tolerance, atol, *keywords)


@with_common_keywords
def matrix_rank(
    A: Array,
    tol: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = None,
    atol: Any = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Count each matrix's singular values that are above a tolerance.

    Parameters
    ----------
    A : (..., m, n) or (m,) array
    tol : float or (...) array, optional
        The tolerance itself.
    hermitian : bool
        The matrices are Hermitian. Only their lower triangles are read.
    rtol : float or (...) array, optional
        The tolerance over the largest singular value. The default is that of `lstsq`'s rcond.
    atol : float or (...) array, optional
        As for `pinv`. Unlike `tol`, it may be given with `rtol`, and the larger of the two holds.

    Returns
    -------
    (...) int64 array
        -1 for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> batchla.matrix_rank([numpy.eye(3), numpy.ones((3, 3))])
    array([3, 1])
    """
    if tol is not None and (rtol is not None or atol is not None):
        raise ValueError(
            f"matrix_rank: give tol or {'atol' if rtol is None else 'rtol'}, not both."
        )
    keyword, value = ("rtol", rtol) if tol is None else ("tol", tol)
    tolerance = keyword, value, _standard_cutoff
    keywords = check, return_info, out, stream, backend
    return _run_with_tolerances("matrix_rank", A, hermitian, tolerance, atol, *keywords)
