"""The derivatives of eigenvalues, singular values and their vectors."""

from typing import Any

from batchla._core.table import HERMITIAN, VECTORS
from batchla._derivatives.algebra import ROWS, adjoint
from batchla._derivatives.linear import Tangent, times
from batchla._derivatives.point import Point
from batchla._derivatives.qr import completed
from batchla._ops import eigh as eigh_ops
from batchla._ops import svd as svd_ops

# Values that are this many times n epsilon apart, relative to the largest, may be equal.
CLOSE = 4


class _Gaps:
    """Divides by the differences and sums of some values, but gives zero where rounding hides that.

    It does so where a divisor is within the last bits of the values that it lies between. It also
    does where one is within the error of the largest value, and its term is no more than `noise`.
    """

    def __init__(self, p: Point, values: Any) -> None:
        self.xp, self.constant = p.xp, p.algebra.constant
        self.epsilon = float(p.xp.finfo(values.dtype).eps)
        self.close = CLOSE * values.shape[-1] * self.epsilon
        self.row, self.column = values[..., None, :], values[..., None]
        moduli = abs(self.constant(self.row))
        self.sizes, self.largest = moduli + moduli.mT, p.xp.max(moduli, axis=-1, keepdims=True)

    def noise(self, products: Any) -> Any:
        """A bound on the rounding errors in each column of a product with orthonormal vectors."""
        largest = self.xp.max(abs(self.constant(products)), axis=ROWS, keepdims=True)
        return largest * (products.shape[-2] ** 0.5 * self.epsilon)

    def over(self, terms: Any, divisors: Any, least: Any, noise: Any = None) -> Any:
        xp, widths = self.xp, abs(self.constant(divisors))
        hidden = widths <= least
        if noise is not None:
            fixed = self.constant(terms)
            is_noise = (widths <= self.largest * self.close) & (abs(fixed) <= noise)
            terms = terms - xp.where(is_noise, fixed, 0)  # A zero can still have a derivative.
        return xp.where(hidden, 0, terms / xp.where(hidden, 1, divisors))

    def over_gaps(self, terms: Any, noise: Any = None, bits: float | None = None) -> Any:
        return self.over(terms, self.row - self.column, self.sizes * (bits or self.epsilon), noise)

    def over_sums(self, terms: Any, noise: Any = None) -> Any:
        return self.over(terms, self.row + self.column, 0, noise)


def _turn(p: Point, w: Any, change: Tangent) -> Tangent:
    """Divide a Hermitian change by the gaps between eigenvalues."""
    gaps = _Gaps(p, w)

    def back(products: Any) -> Any:
        noise = gaps.noise(products)
        return gaps.over_gaps(products - adjoint(products), noise + noise.mT) / 2

    return change.map(gaps.over_gaps, back)


def eigh(p: Point, da: Tangent) -> list[Tangent]:
    """The diagonal of V^H dA V is dw. Divided by the gaps between values, the rest is V^H dV."""
    if p.flags & VECTORS:
        w, v = p.outputs
    else:
        w, v = eigh_ops.eigh(p.a, "U" if p.upper else "L", check=False)
    moved = times(da.hermitian(p.upper), v)
    dw = moved.inner(v, ROWS).real(v.dtype)
    if not any(p.wanted[1:]):
        return [dw]
    return [dw, times(v, _turn(p, w, times(adjoint(v), moved)))]


def generalized_eigh(p: Point, da: Tangent, db: Tangent) -> list[Tangent]:
    """As `eigh`, less V^H dB V times each pair's mean value. That also shortens the vectors."""
    if p.flags & VECTORS:
        w, v = p.outputs
    else:
        w, v = eigh_ops.eigh(p.a, "U" if p.upper else "L", b=p.inputs["metric"], check=False)
    of_a, of_b = (times(adjoint(v), t.hermitian(p.upper), v) for t in (da, db))
    change = of_a - of_b * ((w[..., None] + w[..., None, :]) / 2)
    dw = change.diagonal().real(v.dtype)
    if not any(p.wanted[1:]):
        return [dw]
    return [dw, times(v, _turn(p, w, change) - of_b.map(lambda x: x / 2))]


def singular_values(p: Point, da: Tangent) -> tuple[Any, Tangent]:
    hermitian = bool(p.flags & HERMITIAN)
    u, s, vh = svd_ops.svd(p.a, full_matrices=False, hermitian=hermitian, check=False)
    return s, times(da, adjoint(vh)).inner(u, ROWS).real(u.dtype)


def _change_of_tall(p: Point, u: Any, s: Any, v: Any, da: Tangent) -> list[Tangent]:
    """Turning U and V together changes A by gaps between values, and turning them apart by sums."""
    moved = times(da, v)
    ds = moved.inner(u, ROWS).real(u.dtype)
    if not (p.wanted[0] or p.wanted[2]):
        return [p.zero, ds, p.zero]
    gaps = _Gaps(p, s)

    def turns(x: Any) -> tuple[Any, Any]:
        # A huge turn of both would leave nothing of the turn apart, as in the tangent of U V^H.
        together = gaps.over_gaps(x + adjoint(x), bits=gaps.close) / 2
        apart = gaps.over_sums(x - adjoint(x)) / 2
        return together + apart, together - apart

    def back(left: Any, right: Any) -> Any:
        noise: Any = sum(gaps.noise(x) for x in (left, right) if x is not None)
        noise = noise + noise.mT
        left, right = (0 if x is None else x for x in (left, right))
        together, apart = left + right, left - right
        found = gaps.over_gaps(together - adjoint(together), noise)
        return (found + gaps.over_sums(apart - adjoint(apart), noise)) / 2

    def outside(x: Any) -> Any:
        return gaps.over(x - times(u, times(adjoint(u), x)), gaps.row, 0, gaps.noise(x))

    of_u, of_v = times(adjoint(u), moved).fork(turns, back)
    du = times(u, of_u) + (moved.map(outside) if u.shape[-2] > v.shape[-2] else p.zero)
    return [du, ds, times(v, of_v)]


def svd(p: Point, da: Tangent) -> list[Tangent]:
    da = da.hermitian(False) if p.flags & HERMITIAN else da
    if not p.flags & VECTORS:
        return [singular_values(p, da)[1]]
    (u, s, vh), (m, n) = p.outputs, p.a.shape[-2:]
    v, rank = adjoint(vh), min(m, n)
    if m >= n:
        du, ds, dv = _change_of_tall(p, u[..., :rank], s, v, da)
    else:
        dv, ds, du = _change_of_tall(p, v[..., :rank], s, u, adjoint(da))
    return [completed(u, du, rank), ds, adjoint(completed(v, dv, rank))]
