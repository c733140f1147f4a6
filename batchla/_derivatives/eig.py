"""The derivatives of a general matrix's eigenvalues and eigenvectors."""

from typing import Any

from batchla._core.table import VECTORS
from batchla._derivatives.algebra import ROWS, adjoint
from batchla._derivatives.linear import Tangent, times
from batchla._derivatives.point import Point
from batchla._ops import eig as eig_ops
from batchla._ops.lu import solve


def _over_gaps(p: Point, w: Any) -> Any:
    """The reciprocals of the values' differences, or zero where rounding hides those."""
    gaps, sizes = w[..., None, :] - w[..., None], abs(p.algebra.constant(w))
    least = (sizes[..., None, :] + sizes[..., None]) * float(p.xp.finfo(w.dtype).eps)
    hidden = abs(p.algebra.constant(gaps)) <= least
    return p.xp.where(hidden, 0, 1 / p.xp.where(hidden, 1, gaps))


def _normalized(p: Point, v: Any, dv: Tangent) -> Tangent:
    """Takes out the multiple of each vector that would change its length, or turn its real peak."""
    xp, fixed = p.xp, p.algebra.constant(v)
    # The peak's imaginary part is exactly zero. Of several such elements, any large one will do.
    sizes = xp.where(xp.imag(fixed) == 0, abs(fixed), 0)
    rows = xp.arange(v.shape[-2], device=p.algebra.device)[:, None]
    ranks = xp.where(sizes == xp.max(sizes, axis=ROWS, keepdims=True), rows, v.shape[-2])
    is_peak = rows == xp.min(ranks, axis=ROWS, keepdims=True)
    of_peak = xp.where(is_peak, 1 / xp.where(is_peak, v, 1), 0).conj()
    stretch, turn = dv.inner(v, ROWS), dv.inner(of_peak, ROWS)
    twice = stretch + stretch.conj() + turn - turn.conj()
    return dv - twice.map(
        lambda x: v * x[..., None, :] / 2, lambda x: xp.sum(v.conj() * x, axis=ROWS) / 2
    )


def eig(p: Point, da: Tangent) -> list[Tangent]:
    """The diagonal of V^-1 dA V is dw. Divided by the gaps between values, the rest is V^-1 dV."""
    w, v = p.outputs if p.flags & VECTORS else eig_ops.eig(p.a, check=False)
    if not p.algebra.is_complex(p.a.dtype):
        da = da.map(lambda x: p.xp.astype(x, v.dtype), p.xp.real)
    change = times(da, v).map(
        lambda x: solve(v, x, check=False), lambda x: solve(adjoint(v), x, check=False)
    )
    if not any(p.wanted[1:]):
        return [change.diagonal()]
    return [change.diagonal(), _normalized(p, v, times(v, change * _over_gaps(p, w)))]


def schur(_p: Point, _da: Tangent) -> list[Tangent]:
    raise NotImplementedError("schur has no derivative. Use eig, or give it a constant matrix.")
