"""The derivatives of `pinv` and `lstsq` at constant rank, and of condition numbers."""

from typing import Any

from batchla._core.table import HERMITIAN, SMALLEST, TRANSPOSE
from batchla._derivatives.algebra import COLUMNS, ROWS, adjoint
from batchla._derivatives.linear import Tangent, times
from batchla._derivatives.point import Point
from batchla._derivatives.spectral import singular_values
from batchla._ops import rank
from batchla._ops.lu import inv


def _change_of_tall(a: Any, x: Any, da: Tangent) -> Tangent:
    """dX = -X dA X + X X^H dA^H (I - A X) + (I - X A) dA^H X^H X, with no m x m matrix."""
    inner = times(x, da)
    outside = adjoint(da) - times(times(adjoint(da), a), x)
    inside = adjoint(inner) - (times(times(x, a), adjoint(inner)) + inner)
    change: Tangent = times(times(x, adjoint(x)), outside) + times(inside, x)
    return change


def pinv(p: Point, da: Tangent) -> list[Tangent]:
    a, x = p.a, p.outputs[0]
    if p.flags & HERMITIAN:
        a, da = p.algebra.hermitian(a, False), da.hermitian(False)
    if a.shape[-2] >= a.shape[-1]:
        return [_change_of_tall(a, x, da)]
    return [adjoint(_change_of_tall(adjoint(a), adjoint(x), adjoint(da)))]


def lstsq(p: Point, da: Tangent, db: Tangent) -> list[Tangent]:
    """As for X = pinv(A) B. The residual is orthogonal to any change that X makes in A X.

    Independent rows leave no residual, and independent columns no null space for X to turn into.
    Those terms are then only rounding errors, which pinv(A) would magnify.
    """
    a, x = p.a, p.outputs[0]

    def if_dependent(axis: int, y: Any) -> Any:
        return p.xp.where(p.outputs[2][..., None, None] < a.shape[axis], y, 0)

    inverse = rank.pinv(a, p.cutoff, check=False)
    rest = if_dependent(ROWS, p.inputs["b"] - times(a, x))
    change = db - p.applied(da, x)
    dx, ds = times(inverse, change), p.zero
    if da and p.wanted[0]:
        turn = p.applied(adjoint(da), if_dependent(COLUMNS, times(adjoint(inverse), x)))
        outside = times(adjoint(inverse), p.applied(adjoint(da), rest))
        dx = times(inverse, change + outside - times(a, turn)) + turn
    if da and any(p.wanted[3:]) and 0 not in a.shape[-2:]:
        ds = p.spread(singular_values(p, p.guarded(da))[1])
    return [dx, change.inner(2 * rest, ROWS).real(a.dtype), p.zero, ds]


def cond(p: Point, da: Tangent) -> list[Tangent]:
    """The ratio of the first singular value and the last."""
    s, ds = singular_values(p, da)
    ends = p.algebra.eye(s.shape[-1], s.shape[-1], s.dtype)
    weights = ends[-1] - ends[0] if p.flags & SMALLEST else ends[0] - ends[-1]
    return [ds.inner(weights / s, -1) * p.outputs[0]]


def nuclear_cond(p: Point, da: Tangent) -> list[Tangent]:
    s, ds = singular_values(p, da)
    of_matrix, of_inverse = (
        x / p.xp.sum(x, axis=-1, keepdims=True) for x in (s / s[..., :1], s[..., -1:] / s)
    )
    return [ds.inner((of_matrix - of_inverse) / s, -1) * p.outputs[0]]


def _of_norm_product(p: Point, da: Tangent, of_logarithm: Any) -> list[Tangent]:
    """`of_logarithm` gives the gradient of a norm's logarithm."""
    x = inv(p.a, check=False)
    weights = of_logarithm(p.a) - times(adjoint(x), of_logarithm(x), adjoint(x))
    return [da.inner(weights, ROWS, COLUMNS).real(x.dtype) * p.outputs[0]]


def frobenius_cond(p: Point, da: Tangent) -> list[Tangent]:
    def of_logarithm(x: Any) -> Any:
        largest = p.xp.max(abs(p.algebra.constant(x)), axis=(ROWS, COLUMNS), keepdims=True)
        scaled = x / largest
        squares = p.xp.sum(scaled * scaled.conj(), axis=(ROWS, COLUMNS), keepdims=True)
        return scaled / (squares * largest)

    return _of_norm_product(p, da, of_logarithm)


def sum_cond(p: Point, da: Tangent) -> list[Tangent]:
    """Columns or rows whose sums are equal have equal shares."""
    xp, (along, across) = p.xp, (COLUMNS, ROWS) if p.flags & TRANSPOSE else (ROWS, COLUMNS)

    def of_logarithm(x: Any) -> Any:
        moduli = abs(x)
        sums = xp.sum(moduli, axis=along, keepdims=True)
        norm = (xp.min if p.flags & SMALLEST else xp.max)(sums, axis=across, keepdims=True)
        chosen = xp.astype(sums == norm, sums.dtype)
        shares = chosen / (xp.sum(chosen, axis=across, keepdims=True) * norm)
        return x / xp.where(moduli == 0, 1, moduli) * shares

    return _of_norm_product(p, da, of_logarithm)
