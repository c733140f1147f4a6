"""The polar decomposition, and the nearest rotation."""

from typing import Any, Literal, NamedTuple

from batchla._core.table import TRANSPOSE
from batchla._frontend.entry import run
from batchla._frontend.errors import not_converged
from batchla._frontend.signature import Argument, Fusion, Operation
from batchla._ops.common import (
    INVERSE,
    MATRIX,
    SQUARE,
    Array,
    Backend,
    Returns,
    chosen,
    with_common_keywords,
)


class PolarResult(NamedTuple):
    """From `polar`."""

    u: Array
    p: Array


_UNCONVERGED = not_converged("results")
POLARS = {
    side: Operation(
        "polar",
        "polar",
        [MATRIX],
        [Argument("u", "u", "mn"), Argument("p", "p", core)],
        flags=flags,
        result=PolarResult,
        fault=_UNCONVERGED,
        fusion=Fusion(256, 8),
    )
    for side, core, flags in [("right", "nn", 0), ("left", "mm", TRANSPOSE)]
}
NEAREST_ROTATION = Operation(
    "nearest_rotation",
    "nearest_rotation",
    [SQUARE],
    [INVERSE],
    fault=_UNCONVERGED,
    fusion=Fusion(256, 12),
)


@with_common_keywords
def polar(
    a: Array,
    side: Literal["right", "left"] = "right",
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[PolarResult]:
    """Factor each matrix as ``u @ p``, or on the left side as ``p @ u``, as SciPy's `polar` does.

    Parameters
    ----------
    a : (..., m, n) array
        It may have any rank.
    side : {"right", "left"}

    Returns
    -------
    u, p : (..., m, n) and (..., n, n) or (..., m, m) arrays, in a named tuple
        `u` has orthonormal columns, or if it is wide orthonormal rows. `p` is exactly Hermitian,
        and semidefinite to rounding. Both are NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> batchla.polar([[0.0, -2.0], [2.0, 0.0]]).p
    array([[2., 0.],
           [0., 2.]])
    """
    return run(
        chosen("polar", "side", side, POLARS), (a,), 0, check, return_info, out, stream, backend
    )


@with_common_keywords
def nearest_rotation(
    a: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the orthogonal matrix with determinant +1 that is nearest to each real matrix.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    (..., n, n) array
        The distance is in Frobenius's norm. Where several are as near, it is one of them. It is NaN
        for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> batchla.nearest_rotation([[0.0, -2.0], [2.0, 0.0]])
    array([[ 0., -1.],
           [ 1.,  0.]])
    """
    return run(NEAREST_ROTATION, (a,), 0, check, return_info, out, stream, backend)
