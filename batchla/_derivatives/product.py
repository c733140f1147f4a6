"""The derivative of a product."""

from batchla._core.table import TRANSPOSE
from batchla._derivatives.linear import Tangent
from batchla._derivatives.point import Point


def product(p: Point, da: Tangent, db: Tangent, b_is_vector: bool = False) -> list[Tangent]:
    """With TRANSPOSE, `a` is a vector that stands for one row."""
    a, b = p.a, p.inputs["b"]
    row, column = (..., None, slice(None)), (..., None)
    first_row, first_column = (..., 0, slice(None)), (..., 0)
    if p.flags & TRANSPOSE:
        a, da = a[row], da.map(lambda x: x[row], lambda x: x[first_row])
    if b_is_vector:
        b, db = b[column], db.map(lambda x: x[column], lambda x: x[first_column])
    dx = p.applied(da, b) + (p.applied(db.mT, a.mT, of_b=True).mT if db else db)
    if p.flags & TRANSPOSE:
        dx = dx.map(lambda x: x[first_row], lambda x: x[row])
    return [dx.map(lambda x: x[first_column], lambda x: x[column]) if b_is_vector else dx]
