"""The derivatives of QR factors, whether formed or packed, and of what is made from them."""

from typing import Any

from batchla._core.table import TRANSPOSE
from batchla._derivatives.algebra import COLUMNS, ROWS, adjoint
from batchla._derivatives.linear import Tangent, times
from batchla._derivatives.lu import change_of_factors, packed, unpacked
from batchla._derivatives.point import Point
from batchla._derivatives.triangular import divided, divided_from_right
from batchla._ops.qr import qr
from batchla._ops.qr_result import QRResult
from batchla._ops.triangular import solve_triangular


def completed(q: Any, dq: Tangent, rank: int) -> Tangent:
    """Add the columns that complete a basis. They turn only as far as their span must."""
    if q.shape[-1] == rank:
        return dq
    rest = times(-q[..., :rank], times(adjoint(dq), q[..., rank:]))
    return dq.joined(rest, COLUMNS, rank, q.shape[-1])


def _change_of_factors(q: Any, r: Any, da: Tangent) -> tuple[Tangent, Tangent]:
    """Of reduced factors. Q^H dA R^-1 is the skew Q^H dQ plus the upper triangular dR R^-1."""
    rank, n = r.shape[-2:]
    left = r[..., :rank]
    scaled = divided_from_right(da.part(COLUMNS, 0, rank, n), left, True)
    upper = times(adjoint(q), scaled).plus_adjoint().half(True)
    dq, dr = scaled - times(q, upper), times(upper, left)
    if n > rank:
        rest = times(adjoint(dq), times(q, r[..., rank:]))
        dr = dr.joined(rest + times(adjoint(q), da.part(COLUMNS, rank, n, n)), COLUMNS, rank, n)
    return dq, dr


def form_q(p: Point, da: Tangent) -> list[Tangent]:
    (q, r), rank = p.outputs, min(p.a.shape[-2:])
    dq, dr = _change_of_factors(q[..., :rank], r[..., :rank, :], da)
    return [completed(q, dq, rank), dr.placed(ROWS, 0, rank, r.shape[-2])]


def form_r(p: Point, da: Tangent) -> list[Tangent]:
    q, r = qr(p.a)
    return [_change_of_factors(q, r, da)[1]]


def _reflectors(p: Point, factors: Any, tau: Any) -> tuple[Any, Any, Any]:
    """Return V, tau and a column of signs D, with Q = (I - V T V^H) D.

    LAPACK takes the identity for a column that needs no reflector, where any matrix nearby has a
    reflector with a tau of about 2. No change of v could turn the identity, so it counts as that
    reflector times a change of sign. Derivatives then pass through the factors of such matrices.
    """
    xp, m, rank = p.xp, factors.shape[-2], tau.shape[-1]
    below = xp.tril(factors[..., :rank], k=-1)
    is_identity = (tau == 0) & ~xp.any(below, axis=ROWS)
    changes = xp.astype(is_identity, tau.dtype)[..., None]
    signs = 1 - 2 * p.algebra.placed(changes, ROWS, 0, m)
    return below + p.algebra.eye(m, rank, tau.dtype), xp.where(is_identity, 2 - tau, tau), signs


def _permutation(p: Point, pivots: Any) -> Any:
    """The P of A P = Q R."""
    index = p.xp.arange(pivots.shape[-1], dtype=pivots.dtype, device=p.algebra.device)
    return p.xp.astype(index[:, None] == pivots[..., None, :], p.a.dtype)


def factor(p: Point, da: Tangent) -> list[Tangent]:
    """The LU factors of I - Q D, cut to the reflectors' columns, are V and a U with diagonal tau.

    TRANSPOSE asks for the transposed factors.
    """
    (factors, tau, *others), (m, n) = p.outputs, p.a.shape[-2:]
    factors, rank = factors.mT if p.flags & TRANSPOSE else factors, min(m, n)
    if len(others) == 2:
        da = times(da, _permutation(p, others[0]))
    stored = QRResult(factors, tau, None, p.prior)
    q = stored.q(check=False)
    dq, dr = _change_of_factors(q, stored.r(check=False), da)
    v, _, signs = _reflectors(p, factors, tau)
    signs = signs[..., :rank, :].mT
    top = p.algebra.eye(rank, rank, q.dtype) - q[..., :rank, :] * signs
    u = solve_triangular(v[..., :rank, :], top, lower=True, unit_diagonal=True, check=False)
    dv, du = change_of_factors(v, p.xp.triu(u), dq * -signs)
    change = packed(dv, dr, m, n)
    return [change.mT if p.flags & TRANSPOSE else change, (du * signs).diagonal()]


def _change_of_q(p: Point, dfactors: Tangent, dtau: Tangent, y: Any, of_adjoint: bool) -> Tangent:
    """Return dQ Y, or dQ^H Y.

    With S the strict upper triangle of V^H V, (I - V T V^H) Y is Y - V Z for the Z that solves
    (I + diag(tau) S) Z = diag(tau) V^H Y. The adjoint has the adjoints of tau and S.
    """
    if not (dfactors or dtau):
        return p.zero
    v, tau, signs = _reflectors(p, p.a, p.inputs["tau"])
    dv, tau = unpacked(dfactors, *p.a.shape[-2:])[0], tau[..., None]
    dtau = dtau.diagonal_matrix() * signs[..., : v.shape[-1], :]
    s = p.algebra.triangle(times(adjoint(v), v), not of_adjoint, strict=True)
    ds = times(adjoint(v), dv).plus_adjoint().triangle(not of_adjoint, strict=True)
    tau, dtau, y = (tau.conj(), dtau.conj(), y) if of_adjoint else (tau, dtau, y * signs)
    system, w = tau * s, times(adjoint(v), y)
    z = solve_triangular(system, tau * w, lower=of_adjoint, unit_diagonal=True, check=False)
    rhs = p.applied(dtau, w - times(s, z)) + (p.applied(adjoint(dv), y) - p.applied(ds, z)) * tau
    change: Tangent = -(
        p.applied(dv, z) + times(v, divided(system, rhs, not of_adjoint, unit=True))
    )
    return change * signs if of_adjoint else change


def stored_q(p: Point, dfactors: Tangent, dtau: Tangent) -> list[Tangent]:
    columns = p.algebra.eye(p.a.shape[-2], p.outputs[0].shape[-1], p.a.dtype)
    return [_change_of_q(p._replace(keep=None), dfactors, dtau, columns, False)]


def stored_r(p: Point, dfactors: Tangent, _: Tangent) -> list[Tangent]:
    return [unpacked(dfactors, *p.a.shape[-2:])[1]]


def _change_of_product(
    p: Point, dfactors: Tangent, dtau: Tangent, db: Tangent, of_adjoint: bool
) -> Tangent:
    stored = QRResult(p.a, p.inputs["tau"], None, p.prior)
    through_b = db.map(
        lambda x: stored.apply_q(x, of_adjoint), lambda x: stored.apply_q(x, not of_adjoint)
    )
    changes = p.guarded(dfactors), p.guarded(dtau, 1)
    return through_b + _change_of_q(p, *changes, p.inputs["b"], of_adjoint)


def apply_q(p: Point, dfactors: Tangent, dtau: Tangent, db: Tangent) -> list[Tangent]:
    return [_change_of_product(p, dfactors, dtau, db, bool(p.flags & TRANSPOSE))]


def stored_solve(p: Point, dfactors: Tangent, dtau: Tangent, db: Tangent) -> list[Tangent]:
    """R P^T X is the top of Q^H B."""
    (m, n), x = p.a.shape[-2:], p.outputs[0]
    top = _change_of_product(p, dfactors, dtau, db, True).part(ROWS, 0, n, m)
    permutation = _permutation(p, p.inputs["pivots"]) if "pivots" in p.inputs else None
    x = x if permutation is None else times(permutation.mT, x)
    dx = divided(p.a[..., :n, :], top - p.applied(unpacked(dfactors, m, n)[1], x), True)
    return [dx if permutation is None else times(permutation, dx)]
