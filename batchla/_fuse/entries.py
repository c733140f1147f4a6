"""Constants and rearrangements as C++ expressions in a row `i` and a column `j`.

A value counts as a matrix here, and a vector as one row. Where an element's place or value is no
simple function of i and j, there is no expression.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchla._fuse.program import Constant, Rearrangement, Value
from batchla._fuse.source import READ_TYPES, literal


class NoExpressionError(Exception):
    pass


def extents(value: Value) -> tuple[int, int]:
    if len(value.shape) > 2:
        raise NoExpressionError
    rows, cols = (1, 1, *value.shape)[-2:]
    return rows, cols


def _affine(table: NDArray[Any], top: int = 0, left: int = 0) -> str:
    """The table's first element is that of the row `top` and the column `left`."""
    i, j = np.indices(table.shape)
    down, across = (table[-1, 0] - table[0, 0], table[0, -1] - table[0, 0])
    down, across = down // max(i.max(), 1), across // max(j.max(), 1)
    if (table != table[0, 0] + down * i + across * j).any():
        raise NoExpressionError
    return f"{table[0, 0] - down * top - across * left:d} + {down:d} * i + {across:d} * j"


def constant_entry(step: Constant) -> str:
    """It may count, or have one value below the diagonal, one on it and one above."""
    (value,) = step.results
    data = np.reshape(step.data, extents(value))
    if data.size > 1 and data.dtype.kind == "i":
        return f"{READ_TYPES[value.dtype]}({_affine(data)})"
    below, on, above = data[-1, 0], data[0, 0], data[0, -1]
    i, j = np.indices(data.shape)
    if not np.array_equal(data, np.select([i > j, i == j], [below, on], above), equal_nan=True):
        raise NoExpressionError
    texts = (literal(x, value.dtype) for x in (below, on, above))
    return "i > j ? {} : i == j ? {} : {}".format(*texts)


def rearranged_entry(step: Rearrangement, names: Sequence[str]) -> str:
    """Each operand, whose function is in `names`, may fill one rectangle of the result."""
    starts = np.cumsum([0, *(x.size for x in step.operands)])[:-1]
    pairs = [*zip(starts, step.operands, strict=True)]
    numbered = [start + np.arange(x.size).reshape(x.shape) for start, x in pairs]
    found = np.reshape(step.function(np, *numbered), extents(step.results[0]))
    text = ""
    for name, (start, x) in zip(names, pairs, strict=True):
        rows, cols = np.nonzero((start <= found) & (found < start + x.size))
        if not rows.size:
            continue
        top, bottom, left, right = rows.min(), rows.max(), cols.min(), cols.max()
        part = found[top : bottom + 1, left : right + 1] - start
        if math.prod(part.shape) != rows.size:
            raise NoExpressionError
        row, col = (_affine(each, top, left) for each in np.divmod(part, extents(x)[1]))
        is_inside = f"{top} <= i && i <= {bottom} && {left} <= j && j <= {right}"
        text = f"{is_inside} ? {name}({row}, {col}) : {text}" if text else f"{name}({row}, {col})"
    return text
