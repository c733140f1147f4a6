"""The derivatives of tridiagonal and banded solves. Each has A dX = dB - dA X."""

from typing import Any

from batchla._derivatives.algebra import COLUMNS, ROWS
from batchla._derivatives.linear import Tangent
from batchla._derivatives.point import Point
from batchla._ops.banded import solve_banded, solve_tridiagonal


def _times_x(p: Point, diagonal: Tangent, offset: int) -> Tangent:
    """The product with X of a matrix that has only the elements (i, i + offset)."""
    x = p.outputs[0]
    n, first = x.shape[-2], max(-offset, 0)
    end = n - max(offset, 0)
    return p.scaled(diagonal, x[..., first + offset : end + offset, :]).placed(ROWS, first, end, n)


def tridiagonal(p: Point, dd: Tangent, ddl: Tangent, ddu: Tangent, db: Tangent) -> list[Tangent]:
    d, dl, du = p.a, p.inputs["below"], p.inputs["above"]
    for offset, diagonal in (0, dd), (-1, ddl), (1, ddu):
        if d.shape[-1] > abs(offset):
            db = db - _times_x(p, diagonal, offset)
    dx = db.map(
        lambda x: solve_tridiagonal(dl, d, du, x, check=False),
        lambda x: solve_tridiagonal(du.conj(), d.conj(), dl.conj(), x, check=False),
    )
    return [dx]


def banded(p: Point, dab: Tangent, db: Tangent) -> list[Tangent]:
    (count, n), lower = p.a.shape[-2:], int(p.parameter)
    upper = count - 1 - lower
    for offset in range(-min(lower, n - 1), min(upper, n - 1) + 1):
        row = dab.part(ROWS, upper - offset, upper - offset + 1, count)
        used = row.part(COLUMNS, max(offset, 0), n + min(offset, 0), n)
        db = db - _times_x(p, used.map(lambda x: x[..., 0, :], lambda x: x[..., None, :]), offset)

    def mirrored(k: int) -> Any:
        """The row that holds the elements (i + k, i), as the transpose stores them."""
        row, cut = p.a[..., upper + k : upper + k + 1, :], -k % n
        return p.xp.concat([row[..., cut:], row[..., :cut]], axis=COLUMNS) if cut else row

    def by_adjoint(x: Any) -> Any:
        rows = [mirrored(k) for k in range(lower, -upper - 1, -1)]
        return solve_banded((upper, lower), p.xp.concat(rows, axis=ROWS).conj(), x, check=False)

    return [db.map(lambda x: solve_banded((lower, upper), p.a, x, check=False), by_adjoint)]
