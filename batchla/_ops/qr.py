"""Householder QR."""

from typing import Any, Literal, NamedTuple

from batchla._core.table import COLUMN_PIVOTING, TRANSPOSE
from batchla._frontend.entry import run
from batchla._frontend.flags import is_set
from batchla._frontend.signature import Argument, Operation
from batchla._ops.common import (
    DIRECT,
    INFO,
    MATRIX,
    Array,
    Backend,
    Returns,
    chosen,
    with_common_keywords,
)
from batchla._ops.qr_result import COMPLETE_Q, ORDER, REDUCED_Q, REDUCED_R, TAU, QRResult


class QR(NamedTuple):
    """From `qr`."""

    Q: Array
    R: Array


def _declare(
    name: str, routine: str, outputs: list[Argument], flags: int = 0, result: Any = lambda *x: x
) -> Operation:
    return Operation(name, routine, [MATRIX], outputs, flags=flags, result=result, fusion=DIRECT)


QR_MODES = {
    "reduced": _declare("qr", "form_q", [REDUCED_Q, REDUCED_R], result=QR),
    "complete": _declare("qr", "form_q", [COMPLETE_Q, Argument("R", "r", "mn")], result=QR),
    "r": _declare("qr", "form_r", [REDUCED_R]),
    "raw": _declare("qr", "qr_factor", [Argument("h", "x", "nm"), TAU], TRANSPOSE),
}
_FACTORS = Argument("factors", "x", "mn")
QR_FACTOR = _declare("qr_factor", "qr_factor", [_FACTORS, TAU, INFO])
PIVOTED_QR_FACTOR = _declare(
    "qr_factor", "qr_factor", [_FACTORS, TAU, ORDER, INFO], COLUMN_PIVOTING
)


@with_common_keywords
def qr(
    a: Array,
    mode: Literal["reduced", "complete", "r", "raw"] = "reduced",
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[QR | Array | tuple[Array, Array]]:
    """Factor each matrix as Q R, with LAPACK's signs. This never raises for a matrix's values.

    Parameters
    ----------
    a : (..., m, n) array
    mode : {"reduced", "complete", "r", "raw"}

    Returns
    -------
    With r = min(m, n), and NaN for a matrix that is not finite:

    Q, R : (..., m, r) and (..., r, n) arrays, in a named tuple
        For "reduced". Q's columns are orthonormal, whatever the matrix's rank.
    Q, R : (..., m, m) and (..., m, n) arrays, in a named tuple
        For "complete".
    R : (..., r, n) array
        For "r".
    h, tau : (..., n, m) and (..., r) arrays
        For "raw". As in NumPy, h is the transpose of `QRResult.factors`.

    Examples
    --------
    >>> batchla.qr([[3.0], [4.0]]).R
    array([[-5.]])
    """
    operation = chosen("qr", "mode", mode, QR_MODES)
    return run(operation, (a,), 0, check, return_info, out, stream, backend)


@with_common_keywords
def qr_factor(
    a: Array,
    *,
    pivot: bool = False,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[QRResult]:
    """Factor each matrix as Q R, without forming Q. This never raises for its values, or waits.

    Parameters
    ----------
    a : (..., m, n) array
    pivot : bool
        At each step take the longest remaining column, so that R's diagonal falls in size.

    Returns
    -------
    QRResult
        An earlier result with the same `pivot` may be given as `out`.

    Examples
    --------
    >>> factors = batchla.qr_factor([[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]], pivot=True)
    >>> factors.pivots
    array([1, 0], dtype=int32)
    >>> factors.solve([1.0, 3.0, 5.0])
    array([1., 2.])
    """
    pivot = is_set("qr_factor", "pivot", pivot)
    reused, arrays = isinstance(out, QRResult), out
    if reused:
        if (out.pivots is None) == pivot:
            raise ValueError(
                f"qr_factor: out was made with pivot={not pivot}, but the call has {pivot}."
            )
        arrays = tuple(x for x in vars(out).values() if x is not None)
    return_info = is_set("qr_factor", "return_info", return_info)
    operation = PIVOTED_QR_FACTOR if pivot else QR_FACTOR
    factors, tau, *pivots, info = run(operation, (a,), 0, check, False, arrays, stream, backend)
    result = out if reused else QRResult(factors, tau, pivots[0] if pivot else None, info)
    return (result, info) if return_info else result
