"""The derivatives of LU factors, solves, inverses and determinants."""

import functools
from typing import Any, Literal

from batchla._core.table import CONJUGATE, TRANSPOSE
from batchla._derivatives.algebra import COLUMNS, ROWS, adjoint
from batchla._derivatives.linear import Tangent, times
from batchla._derivatives.point import Point
from batchla._derivatives.triangular import divided, divided_from_right, turned
from batchla._ops import lu
from batchla._ops.common import Trans
from batchla._ops.lu_result import LUResult
from batchla._ops.svd import svd


def solve(p: Point, da: Tangent, db: Tangent) -> list[Tangent]:
    """A dX = dB - dA X"""
    dx = (db - p.applied(da, p.outputs[0])).map(
        lambda x: lu.solve(p.a, x, check=False), lambda x: lu.solve(adjoint(p.a), x, check=False)
    )
    return [dx]


def symmetric_solve(p: Point, da: Tangent, db: Tangent) -> list[Tangent]:
    """A symmetric matrix's adjoint is its conjugate."""
    kind: Literal["sym", "her"] = "sym" if p.flags & TRANSPOSE else "her"
    by = functools.partial(lu.solve, p.a, assume_a=kind, lower=not p.upper, check=False)
    if kind == "her":
        return [(db - p.applied(da.hermitian(p.upper), p.outputs[0])).map(by)]
    whole = da.triangle(p.upper) + da.triangle(p.upper, strict=True).mT
    return [(db - p.applied(whole, p.outputs[0])).map(by, lambda x: by(x.conj()).conj())]


def invert(p: Point, da: Tangent) -> list[Tangent]:
    return [times(-p.outputs[0], da, p.outputs[0])]


def _cofactors_of_singular(p: Point, is_singular: Any) -> Any:
    """They are conjugated. Other matrices stand in as zeros, whose SVD converges at once."""
    xp, value = p.xp, p.outputs[0][..., None, None]
    u, s, vh = svd(xp.where(is_singular, p.algebra.constant(p.a), 0), check=False)
    # This is zero, with a derivative of NaN: the SVD would give a wrong second derivative.
    no_derivative = xp.sqrt(xp.where(is_singular, 0 * value, 1))
    phase = lu.det(times(u, vh)).conj()[..., None, None] + no_derivative
    # Each value gives way to the product of the others. If one is zero, so is the last.
    last, leading = s[..., -1:], s[..., :-1]
    shares = xp.concat([last / xp.where(leading == 0, 1, leading), xp.ones_like(last)], axis=-1)
    others = shares * xp.prod(leading, axis=-1, keepdims=True) if s.shape[-1] > 1 else shares
    return times(u * (phase * others[..., None, :]), vh)


def det(p: Point, da: Tangent) -> list[Tangent]:
    """The sum of dA's elements times their cofactors, which are det(A) A^-T unless det(A) is 0."""
    value, inverse = p.outputs[0][..., None, None], lu.inv(p.a, check=False)
    is_singular = value == 0
    if p.is_trial:
        weights = adjoint(p.xp.where(is_singular, p.xp.nan, value) * inverse)
    else:
        of_singular = _cofactors_of_singular(p, is_singular)
        weights = p.xp.where(is_singular, of_singular, adjoint(value * inverse))
    return [da.inner(weights, ROWS, COLUMNS)]


def _sign_and_logarithm(p: Point, relative: Tangent) -> list[Tangent]:
    """From the determinant's relative change."""
    sign = p.outputs[0]
    if not p.algebra.is_complex(sign.dtype):
        return [p.zero, relative]
    return [(relative - relative.conj()) * (sign / 2), relative.real(sign.dtype)]


def slogdet(p: Point, da: Tangent) -> list[Tangent]:
    return _sign_and_logarithm(p, da.inner(lu.inv(adjoint(p.a), check=False), ROWS, COLUMNS))


def change_of_factors(l: Any, u: Any, da: Tangent) -> tuple[Tangent, Tangent]:
    """For A = L U. In the leading square, L^-1 dL and dU U^-1 are the triangles of L^-1 dA U^-1."""
    (m, r), n = l.shape[-2:], u.shape[-1]
    top, left = l[..., :r, :], u[..., :r]
    reduced = divided(top, da.part(ROWS, 0, r, m), False, unit=True)
    inner = divided_from_right(reduced.part(COLUMNS, 0, r, n), left, True)
    below, above = inner.triangles()
    dl, du = times(top, below), times(above, left)
    if m > r:
        rest = divided_from_right(da.part(ROWS, r, m, m), left, True) - times(l[..., r:, :], above)
        dl = dl.joined(rest, ROWS, r, m)
    if n > r:
        du = du.joined(reduced.part(COLUMNS, r, n, n) - times(below, u[..., r:]), COLUMNS, r, n)
    return dl, du


def packed(dl: Tangent, du: Tangent, m: int, n: int) -> Tangent:
    return dl.placed(COLUMNS, 0, min(m, n), n) + du.placed(ROWS, 0, min(m, n), m)


def unpacked(factors: Tangent, m: int, n: int) -> tuple[Tangent, Tangent]:
    if m == n:
        return factors.triangles()
    dl, du = factors.part(COLUMNS, 0, min(m, n), n), factors.part(ROWS, 0, min(m, n), m)
    return dl.triangle(False, strict=True), du.triangle(True)


def factor(p: Point, da: Tangent) -> list[Tangent]:
    permutation, l, u = LUResult(*p.outputs).unpack(check=False)
    return [packed(*change_of_factors(l, u, times(permutation.mT, da)), *p.a.shape[-2:])]


def unpack(p: Point, dlu: Tangent) -> list[Tangent]:
    return [p.zero, *unpacked(dlu, *p.a.shape[-2:])]


def _stored(p: Point) -> LUResult:
    return LUResult(p.a, p.inputs["pivots"], p.prior)


def _change_of_matrix(p: Point, dlu: Tangent) -> Tangent:
    (permutation, l, u), (dl, du) = _stored(p).unpack(check=False), unpacked(dlu, *p.a.shape[-2:])
    change: Tangent = times(permutation, times(dl, u) + times(l, du))
    return change


def stored_solve(p: Point, dlu: Tangent, db: Tangent) -> list[Tangent]:
    """As `solve`, with dA = P (dL U + L dU), which is applied to X and never formed."""
    factors, x = _stored(p), p.outputs[0]
    if dlu:
        permutation, l, u = (turned(each, p.flags) for each in factors.unpack(check=False))
        dl, du = (turned(each, p.flags) for each in unpacked(dlu, *p.a.shape[-2:]))
        if p.flags & TRANSPOSE:
            x = times(permutation, x)
            db = db - (p.applied(du, times(l, x)) + times(u, p.applied(dl, x)))
        else:
            db = db - times(permutation, p.applied(dl, times(u, x)) + times(l, p.applied(du, x)))

    def solved(t: Tangent, trans: Trans, back: Trans) -> Tangent:
        return t.map(
            lambda y: factors.solve(y, trans, check=False),
            lambda y: factors.solve(y, back, check=False),
        )

    if not p.flags & TRANSPOSE:
        return [solved(db, "N", "C")]
    return [solved(db, "C", "N") if p.flags & CONJUGATE else solved(db.conj(), "C", "N").conj()]


def stored_invert(p: Point, dlu: Tangent) -> list[Tangent]:
    return invert(p, _change_of_matrix(p, dlu))


def stored_det(p: Point, dlu: Tangent) -> list[Tangent]:
    """The determinant is the product of U's diagonal, with the permutation's sign."""
    xp, n, value = p.xp, p.a.shape[-1], p.outputs[0][..., None]
    diagonal, is_singular = xp.linalg.diagonal(p.a), value == 0
    sign = LUResult(p.algebra.eye(n, n, p.a.dtype), p.inputs["pivots"], p.prior).slogdet().sign
    others = xp.where(
        p.algebra.eye(n, n, xp.bool) | ~is_singular[..., None], 1, diagonal[..., None, :]
    )
    of_singular = sign[..., None] * xp.prod(others, axis=-1)
    weights = xp.where(is_singular, of_singular, value / xp.where(is_singular, 1, diagonal))
    return [dlu.diagonal().inner(weights.conj(), -1)]


def stored_slogdet(p: Point, dlu: Tangent) -> list[Tangent]:
    return _sign_and_logarithm(p, dlu.diagonal().inner(1 / p.xp.linalg.diagonal(p.a).conj(), -1))
