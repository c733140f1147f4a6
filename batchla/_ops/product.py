"""Matrix products."""

from typing import Any

from batchla._core.table import TRANSPOSE
from batchla._frontend.entry import run
from batchla._frontend.signature import Argument, Fusion, Operation
from batchla._ops.common import MATRIX, Array, B, Backend, Returns, shape_of, with_common_keywords

_IN_A_THREAD = Fusion(largest_bytes=2048, weight=0)


def _declare(a: Argument, b: Argument, core: str, flags: int = 0) -> Operation:
    return Operation(
        "matmul", "product", [a, b], [Argument("x", "x", core)], flags=flags, fusion=_IN_A_THREAD
    )


_ROW = Argument("a", "a", "n")
MATMUL = _declare(MATRIX, B, "mk")
_ROW_BY_MATRIX = _declare(_ROW, B, "k", TRANSPOSE)
_ROW_BY_COLUMN = _declare(_ROW, Argument("b", "b", "n"), "", TRANSPOSE)


def _is_vector(array: Array, label: str) -> bool:
    return len(shape_of(array, label)) == 1


@with_common_keywords
def matmul(
    a: Array,
    b: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Multiply matrices, as ``a @ b`` does. This never fails, and never waits.

    Parameters
    ----------
    a : (..., m, n) or (n,) array
    b : (..., n, k) or (n,) array

    Returns
    -------
    (..., m, k) array
        It lacks m or k if that operand is one vector. Integers and booleans are multiplied as
        float64, like the operands of every other function.

    Examples
    --------
    >>> batchla.matmul([[[1.0, 2.0]], [[3.0, 4.0]]], [10.0, 1.0])
    array([[12.],
           [34.]])
    """
    operation = MATMUL
    if _is_vector(a, "matmul: a"):
        operation = _ROW_BY_COLUMN if _is_vector(b, "matmul: b") else _ROW_BY_MATRIX
    return run(operation, (a, b), 0, check, return_info, out, stream, backend)
