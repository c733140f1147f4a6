"""Functions of matrices: the exponential of any, and several of Hermitian ones."""

import math
from typing import Any

from batchla._core.table import EXPONENTIAL, LOGARITHMIC
from batchla._frontend.entry import run
from batchla._frontend.errors import not_converged, outside_domain
from batchla._frontend.signature import Argument, Fusion, Operation
from batchla._ops.common import (
    INVERSE,
    ITERATIVE,
    SQUARE,
    TRIANGLES,
    Array,
    Backend,
    Returns,
    Triangle,
    chosen,
    finite_number,
    with_common_keywords,
)

_DIRECTIONS = [Argument(name, name, "nn") for name in ("direction", "second", "third")]
_UNCONVERGED = not_converged("results")


def _declare(name: str, flags: int, value: str) -> Operation:
    return Operation(
        name,
        "hermitian_function",
        [SQUARE],
        [INVERSE],
        flags=flags,
        fault=_UNCONVERGED._replace(past_n=outside_domain(value)),
        fusion=ITERATIVE,
    )


HERMITIAN_FUNCTIONS = {
    name: _declare(name, flags, value)
    for name, flags, value in [
        ("sqrtmh", 0, "is negative, or overflows"),
        ("logmh", LOGARITHMIC, "is not positive, or overflows"),
        ("expmh", EXPONENTIAL, "overflows"),
        ("powmh", 0, "has no such real power, or overflows"),
    ]
}
EXPM = Operation("expm", "expm", [SQUARE], [INVERSE], fault=_UNCONVERGED, fusion=Fusion(256, 8))

# Only the derivative rules use these. The first are by the count of directions.
FUNCTION_DERIVATIVES = {
    order: Operation(
        "derivative",
        "function_derivative",
        [SQUARE, *_DIRECTIONS[:order]],
        [INVERSE],
        fusion=Fusion(256, 20) if order == 1 else None,
    )
    for order in (1, 2, 3)
}
_ALONG_ONE = [SQUARE, _DIRECTIONS[0]], [INVERSE]
SKEW_SOLVE = Operation("skew_solve", "skew_solve", *_ALONG_ONE, fusion=Fusion(144, 14))
EXPM_DERIVATIVE = Operation("derivative", "expm_derivative", *_ALONG_ONE, fusion=Fusion(128, 24))


def _run(name: str, a: Array, p: Any, UPLO: str, floor: Any, *keywords: Any) -> Any:
    flags = chosen(name, "UPLO", UPLO, TRIANGLES)
    least = -math.inf if floor is None else finite_number(name, "floor", floor, -math.inf)
    return run(HERMITIAN_FUNCTIONS[name], (a,), flags, *keywords, least, p)


@with_common_keywords
def powmh(
    a: Array,
    p: float,
    *,
    UPLO: Triangle = "L",
    floor: float | None = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Raise each Hermitian matrix to a real power.

    Parameters
    ----------
    a : (..., n, n) array
    p : float
        A whole power takes negative eigenvalues, and a negative power takes no zero. For any other
        positive power, an eigenvalue that is negative only by rounding counts as zero.
    UPLO : {"L", "U"}
        The triangle to read. The diagonal's imaginary part is not read.
    floor : float, optional
        Eigenvalues below this are raised to it first. So ``powmh(a, 1, floor=0)`` is the nearest
        semidefinite matrix.

    Returns
    -------
    (..., n, n) array
        It is exactly Hermitian, or NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or has an eigenvalue outside the function's domain. For that,
        ``info`` is n + 1.

    Examples
    --------
    >>> batchla.powmh([[4.0, 0.0], [0.0, 16.0]], -0.5)
    array([[0.5 , 0.  ],
           [0.  , 0.25]])
    """
    p = finite_number("powmh", "p", p)
    return _run("powmh", a, p, UPLO, floor, check, return_info, out, stream, backend)


@with_common_keywords
def sqrtmh(
    a: Array,
    *,
    UPLO: Triangle = "L",
    floor: float | None = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the semidefinite square root of each Hermitian matrix, as ``powmh(a, 0.5)`` does.

    Examples
    --------
    >>> batchla.sqrtmh([[5.0, 4.0], [4.0, 5.0]])
    array([[2., 1.],
           [1., 2.]])
    """
    return _run("sqrtmh", a, 0.5, UPLO, floor, check, return_info, out, stream, backend)


@with_common_keywords
def logmh(
    a: Array,
    *,
    UPLO: Triangle = "L",
    floor: float | None = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the logarithm of each Hermitian positive definite matrix. The rest is as in `powmh`.

    Examples
    --------
    >>> batchla.logmh([[1.0, 0.0], [0.0, -3.0]], floor=0.5)
    array([[ 0.        ,  0.        ],
           [ 0.        , -0.69314718]])
    """
    return _run("logmh", a, 0.0, UPLO, floor, check, return_info, out, stream, backend)


@with_common_keywords
def expmh(
    a: Array,
    *,
    UPLO: Triangle = "L",
    floor: float | None = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the exponential of each Hermitian matrix. The rest is as in `powmh`.

    Examples
    --------
    >>> batchla.expmh([[0.0, 1.0], [1.0, 0.0]])
    array([[1.54308063, 1.17520119],
           [1.17520119, 1.54308063]])
    """
    return _run("expmh", a, 0.0, UPLO, floor, check, return_info, out, stream, backend)


@with_common_keywords
def expm(
    a: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the exponential of each square matrix.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    (..., n, n) array
        It is NaN for a matrix that is not finite. One that overflows holds infinities or NaN.

    Raises
    ------
    LinAlgError
        If a matrix is not finite.

    Examples
    --------
    >>> batchla.expm([[0.0, 2.0], [0.0, 0.0]])
    array([[1., 2.],
           [0., 1.]])
    """
    return run(EXPM, (a,), 0, check, return_info, out, stream, backend)
