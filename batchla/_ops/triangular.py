"""Triangular systems."""

from typing import Any

from batchla._core.table import UNIT_DIAGONAL, UPPER
from batchla._frontend.entry import run
from batchla._frontend.errors import singular
from batchla._frontend.flags import is_set
from batchla._frontend.signature import Operation
from batchla._ops.common import (
    DIRECT,
    SOLUTION,
    SQUARE,
    Array,
    B,
    Backend,
    Returns,
    Trans,
    trans_flags,
    with_common_keywords,
)

TRIANGULAR_SOLVE = Operation(
    "solve_triangular",
    "triangular_solve",
    [SQUARE, B],
    [SOLUTION],
    fault=singular("solutions"),
    fusion=DIRECT,
)


@with_common_keywords
def solve_triangular(
    a: Array,
    b: Array,
    *,
    lower: bool,
    trans: Trans = "N",
    unit_diagonal: bool = False,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Solve ``a @ x == b`` for each triangular matrix.

    Parameters
    ----------
    a : (..., n, n) array
    b : (..., n, k) or (n,) array
    lower : bool
        Which triangle of a is read. It has no default, because a wrong one would be silent.
    trans : {"N", "T", "C", 0, 1, 2}
        Solve with a, its transpose or its conjugate transpose.
    unit_diagonal : bool
        Take the diagonal to be 1, and do not read it.

    Returns
    -------
    x : (..., n, k) or (..., n) array
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix has a zero on its diagonal.

    Examples
    --------
    >>> batchla.solve_triangular([[2.0, 0.0], [1.0, 4.0]], [2.0, 5.0], lower=True)
    array([1., 1.])
    """
    flags = trans_flags("solve_triangular", trans)
    flags |= 0 if is_set("solve_triangular", "lower", lower) else UPPER
    flags |= UNIT_DIAGONAL if is_set("solve_triangular", "unit_diagonal", unit_diagonal) else 0
    return run(TRIANGULAR_SOLVE, (a, b), flags, check, return_info, out, stream, backend)
