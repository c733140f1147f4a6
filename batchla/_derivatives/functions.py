"""The derivatives of matrix functions and of the polar decomposition.

None divides by a gap between eigenvalues, so all hold where those meet. Each is an operation with
a rule of its own, since differentiating it through its eigenvectors would bring the gaps back.
"""

from typing import Any

from batchla._core.table import TRANSPOSE
from batchla._derivatives.algebra import COLUMNS, ROWS, adjoint
from batchla._derivatives.linear import Tangent, times
from batchla._derivatives.point import Point
from batchla._frontend.entry import run
from batchla._ops.functions import EXPM_DERIVATIVE, FUNCTION_DERIVATIVES, SKEW_SOLVE
from batchla._ops.rank import pinv


def hermitian_function(p: Point, da: Tangent, *of_directions: Tangent) -> list[Tangent]:
    """This is also the rule of the function's derivatives, whose directions are further inputs.

    With a gradient as one more direction, each is symmetric in all of them, and so its own adjoint.
    """
    directions = [*p.inputs.values()][1:]

    def along(others: list[Any], x: Any) -> Any:
        if len(others) + 1 not in FUNCTION_DERIVATIVES:
            raise NotImplementedError(
                "Functions of Hermitian matrices have only three derivatives."
            )
        operation, numbers = FUNCTION_DERIVATIVES[len(others) + 1], (p.cutoff, p.parameter)
        return run(operation, (p.a, *others, x), p.flags, False, False, None, None, None, *numbers)

    # The derivative takes a direction's Hermitian part, and the triangle stands for twice its own.
    change = da.map(
        lambda x: along(directions, p.algebra.half(p.algebra.triangle(x, p.upper), p.upper, 2)),
        lambda x: p.algebra.half(along(directions, x), p.upper, 2),
    )
    for i, t in enumerate(of_directions):
        others = directions[:i] + directions[i + 1 :]
        change += t.map(lambda x, others=others: along(others, x))  # type: ignore[misc]
    return [change]


def _of_exponential(a: Any, da: Tangent) -> Tangent:
    return da.map(
        lambda x: run(EXPM_DERIVATIVE, (a, x)),
        lambda x: run(EXPM_DERIVATIVE, (adjoint(a), x)),
    )


def expm(p: Point, da: Tangent) -> list[Tangent]:
    return [_of_exponential(p.a, da)]


def expm_derivative(p: Point, da: Tangent, de: Tangent) -> list[Tangent]:
    """The derivative along E is the upper right block of the exponential of [[A, E], [0, A]]."""
    n, (a, e) = p.a.shape[-1], p.inputs.values()
    a, e = a + p.xp.zeros_like(e), e + p.xp.zeros_like(a)  # With the same batch dimensions.
    rows = p.xp.concat([a, e], axis=COLUMNS), p.algebra.placed(a, COLUMNS, n, 2 * n)
    first, second = (
        da.placed(ROWS, i, i + n, 2 * n).placed(COLUMNS, i, i + n, 2 * n) for i in (0, n)
    )
    whole = _of_exponential(p.xp.concat(rows, axis=ROWS), first + second)
    return [whole.part(ROWS, 0, n, 2 * n).part(COLUMNS, n, 2 * n, 2 * n) + _of_exponential(p.a, de)]


def _skew_solved(a: Any, de: Tangent) -> Tangent:
    return de.map(lambda x: run(SKEW_SOLVE, (a, x)))


def skew_solve(p: Point, da: Tangent, de: Tangent) -> list[Tangent]:
    return [_skew_solved(p.a, de - times(da.hermitian(False), p.outputs[0]))]


def _of_tall_factor(u: Any, positive: Any, da: Tangent) -> Tangent:
    """U^H dU is the skew X with P X + X P = U^H dA - dA^H U. Outside U's columns, dU P is dA."""
    inside = times(adjoint(u), da)
    du: Tangent = times(u, _skew_solved(positive, inside))
    if u.shape[-2] > u.shape[-1]:
        du += times(da - times(u, inside), pinv(positive, hermitian=True, check=False))
    return du


def polar(p: Point, da: Tangent) -> list[Tangent]:
    """A matrix's factors on the left are the transposes of its transpose's on the right."""
    is_left = p.flags & TRANSPOSE
    a, u, positive = (x.mT if is_left else x for x in (p.a, *p.outputs))
    da = da.mT if is_left else da
    if a.shape[-2] >= a.shape[-1]:
        du = _of_tall_factor(u, positive, da)
    else:
        du = _of_tall_factor(u.mT, times(u.conj(), a.mT), da.mT).mT
    dp = (times(adjoint(du), a) + times(adjoint(u), da)).plus_adjoint().map(lambda x: x / 2)
    return [x.mT if is_left else x for x in (du, dp)]


def nearest_rotation(p: Point, da: Tangent) -> list[Tangent]:
    """R^T A is symmetric, as a polar factor is, though one of its eigenvalues may be negative."""
    (rotation,) = p.outputs
    return [_of_tall_factor(rotation, times(rotation.mT, p.a), da)]
