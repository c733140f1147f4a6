"""The derivatives of triangular solves, and of Cholesky factors and what is made from them."""

import functools
from typing import Any

from batchla._core.table import CONJUGATE, TRANSPOSE, UNIT_DIAGONAL
from batchla._derivatives.algebra import adjoint
from batchla._derivatives.linear import Tangent, times
from batchla._derivatives.point import Point
from batchla._ops.cholesky import cholesky_solve
from batchla._ops.lu import solve
from batchla._ops.triangular import solve_triangular


def divided(a: Any, t: Tangent, upper: bool, unit: bool = False) -> Tangent:
    """A^-1 T, for a triangular A."""
    by = functools.partial(solve_triangular, a, lower=not upper, unit_diagonal=unit, check=False)
    return t.map(by, functools.partial(by, trans="C"))


def divided_from_right(t: Tangent, a: Any, upper: bool) -> Tangent:
    """T A^-1, for a triangular A."""
    return divided(a.mT, t.mT, not upper).mT


def turned(x: Any, flags: int) -> Any:
    """The matrix, its transpose or its adjoint, as a solve's flags say."""
    return adjoint(x) if flags & CONJUGATE else x.mT if flags & TRANSPOSE else x


def triangular_solve(p: Point, da: Tangent, db: Tangent) -> list[Tangent]:
    """A dX = dB - dA X"""
    unit, upper = bool(p.flags & UNIT_DIAGONAL), p.upper != bool(p.flags & TRANSPOSE)
    change = db - p.applied(turned(da.triangle(p.upper, unit), p.flags), p.outputs[0])
    return [divided(turned(p.a, p.flags), change, upper, unit)]


def positive_solve(p: Point, da: Tangent, db: Tangent) -> list[Tangent]:
    change = db - p.applied(da.hermitian(p.upper), p.outputs[0])
    return [change.map(lambda x: solve(p.a, x, assume_a="pos", lower=not p.upper, check=False))]


def cholesky_factor(p: Point, da: Tangent) -> list[Tangent]:
    """dL = L half(L^-1 dA L^-H)"""
    l = adjoint(p.outputs[0]) if p.upper else p.outputs[0]
    inner = divided(l, adjoint(divided(l, da.hermitian(p.upper), False)), False)
    dl = times(l, inner.half(False)).triangle(False)  # The zeros' gradients may be NaN.
    return [adjoint(dl) if p.upper else dl]


def _lower_factor(p: Point, da: Tangent) -> tuple[Any, Tangent]:
    factor, change = p.algebra.triangle(p.a, p.upper), da.triangle(p.upper)
    return (adjoint(factor), adjoint(change)) if p.upper else (factor, change)


def stored_solve(p: Point, da: Tangent, db: Tangent) -> list[Tangent]:
    """L L^H dX = dB - dL L^H X - L dL^H X"""
    if da:
        (l, dl), x = _lower_factor(p, da), p.outputs[0]
        outer, inner = p.applied_both_ways(dl, times(adjoint(l), x), x)
        db = db - (outer + times(l, inner))
    return [db.map(lambda x: cholesky_solve(p.a, x, upper=p.upper, check=False))]


def stored_invert(p: Point, da: Tangent) -> list[Tangent]:
    (l, dl), x = _lower_factor(p, da), p.outputs[0]
    return [times(-x, dl, times(adjoint(l), x)).plus_adjoint()]


def logdet(p: Point, da: Tangent) -> list[Tangent]:
    weights = 2 / p.xp.linalg.diagonal(p.a).conj()
    return [da.diagonal().inner(weights, -1).real(p.a.dtype)]
