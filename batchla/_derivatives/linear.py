"""Linear functions of tangents, which can be evaluated or transposed.

They are linear over the real numbers, and adjoints are for the inner product Re tr(X^H Y). That is
PyTorch's convention for the gradients of complex numbers.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from batchla._derivatives.algebra import Algebra, adjoint, part
from batchla._ops.product import matmul

Map = Callable[[Any], Any]


def _same(x: Any) -> Any:
    return x


class Tangent:
    """A variable, or a sum of `terms`, each with its source, its map and that map's adjoint.

    One that is known to be zero is false, and all that is made from it costs nothing.
    """

    __slots__ = ("algebra", "is_variable", "terms")

    def __init__(
        self, algebra: Algebra, *terms: tuple[Tangent, Map, Map], is_variable: bool = False
    ) -> None:
        self.algebra, self.terms, self.is_variable = algebra, terms, is_variable

    def __bool__(self) -> bool:
        return self.is_variable or bool(self.terms)

    def map(self, apply: Map, apply_adjoint: Map | None = None) -> Tangent:
        """With no `apply_adjoint`, the map is its own."""
        return Tangent(self.algebra, (self, apply, apply_adjoint or apply)) if self else self

    def fork(self, apply: Map, apply_adjoint: Callable[[Any, Any], Any]) -> tuple[Tangent, Tangent]:
        """For a map that gives a pair. Its adjoint gets None for a part that is not used."""
        # The parts' gradients are lists, so that adding them keeps both.
        pair = self.map(apply, lambda parts: apply_adjoint(*map(dict(parts).get, (0, 1))))
        first, second = (pair.map(operator.itemgetter(i), lambda x, i=i: [(i, x)]) for i in (0, 1))  # type: ignore[misc]
        return first, second

    def __add__(self, other: Tangent) -> Tangent:
        if not (self and other):
            return self or other
        return Tangent(self.algebra, (self, _same, _same), (other, _same, _same))

    def __neg__(self) -> Tangent:
        return self.map(operator.neg)

    def __sub__(self, other: Tangent) -> Tangent:
        return self + -other

    def __mul__(self, factor: Any) -> Tangent:
        """The factor is an array, which must not have more elements in its core."""
        return self.map(lambda x: x * factor, lambda x: x * factor.conj())

    def conj(self) -> Tangent:
        return self.map(lambda x: x.conj())

    @property
    def mT(self) -> Tangent:
        return self.map(lambda x: x.mT)

    def real(self, dtype: Any) -> Tangent:
        """The real part of a tangent that has this dtype."""
        xp = self.algebra.xp
        if not self.algebra.is_complex(dtype):
            return self
        return self.map(xp.real, lambda x: xp.astype(xp.real(x), dtype))

    def inner(self, weights: Any, *axes: int) -> Tangent:
        """Sum the products with the weights' conjugates."""
        spread = (..., *[None if axis in axes else slice(None) for axis in range(min(axes), 0)])
        return self.map(
            lambda x: self.algebra.xp.sum(weights.conj() * x, axis=axes),
            lambda x: weights * x[spread],
        )

    def diagonal(self) -> Tangent:
        return self.map(self.algebra.xp.linalg.diagonal, self.algebra.diagonal_matrix)

    def diagonal_matrix(self) -> Tangent:
        return self.map(self.algebra.diagonal_matrix, self.algebra.xp.linalg.diagonal)

    def triangle(self, upper: bool, strict: bool = False) -> Tangent:
        return self.map(lambda x: self.algebra.triangle(x, upper, strict))

    def triangles(self) -> tuple[Tangent, Tangent]:
        """Split a square into its strict lower triangle and the rest."""
        algebra = self.algebra

        def back(below: Any, above: Any) -> Any:
            like = above if below is None else below
            index = algebra.xp.arange(like.shape[-1], device=algebra.device)
            parts = (0 if x is None else x for x in (below, above))
            return algebra.xp.where(index[:, None] > index, *parts)

        return self.fork(
            lambda x: (algebra.triangle(x, False, True), algebra.triangle(x, True)), back
        )

    def half(self, upper: bool) -> Tangent:
        return self.map(lambda x: self.algebra.half(x, upper))

    def plus_adjoint(self) -> Tangent:
        return self.map(lambda x: x + adjoint(x))

    def hermitian(self, upper: bool) -> Tangent:
        return self.map(
            lambda x: self.algebra.hermitian(x, upper),
            lambda x: self.algebra.half(x + adjoint(x), upper),
        )

    def part(self, axis: int, start: int, stop: int, extent: int) -> Tangent:
        """Some of a matrix's `extent` rows or columns."""
        return self if stop - start == extent else self.map(*self._cut(axis, start, stop, extent))

    def placed(self, axis: int, start: int, stop: int, extent: int) -> Tangent:
        """The matrix that has this as that part, and zeros elsewhere."""
        take, place = self._cut(axis, start, stop, extent)
        return self if stop - start == extent else self.map(place, take)

    def joined(self, other: Tangent, axis: int, own: int, extent: int) -> Tangent:
        """After its `own` rows or columns come the other's."""
        return self.placed(axis, 0, own, extent) + other.placed(axis, own, extent, extent)

    def _cut(self, axis: int, start: int, stop: int, extent: int) -> tuple[Map, Map]:
        return (
            lambda x: part(x, axis, start, stop),
            lambda x: self.algebra.placed(x, axis, start, extent),
        )


def times(x: Any, y: Any, z: Any = None) -> Any:
    """Multiply matrices, of which one may be a tangent. Of three, that is the one in the middle."""
    if z is not None:
        from_left = x.shape[-2] * z.shape[-2] <= x.shape[-1] * z.shape[-1]
        return times(times(x, y), z) if from_left else times(x, times(y, z))
    if isinstance(x, Tangent):
        return x.map(lambda t: matmul(t, y), lambda t: matmul(t, adjoint(y)))
    if isinstance(y, Tangent):
        return y.map(lambda t: matmul(x, t), lambda t: matmul(adjoint(x), t))
    return matmul(x, y)


def _sources_first(tangents: Iterable[Tangent], found: dict[Tangent, None]) -> dict[Tangent, None]:
    for tangent in tangents:
        if tangent.terms and tangent not in found:
            _sources_first([term[0] for term in tangent.terms], found)
            found[tangent] = None
    return found


def evaluate(results: Sequence[Tangent], variables: dict[Tangent, Any]) -> list[Any]:
    """Return each result's value, or None if that is zero."""
    known = dict(variables)
    for tangent in _sources_first(results, {}):
        terms = [apply(known[source]) for source, apply, _ in tangent.terms]
        known[tangent] = functools.reduce(operator.add, terms)
    return [known.get(x) for x in results]


def transpose(results: Sequence[tuple[Tangent, Any]], variables: Sequence[Tangent]) -> list[Any]:
    """From the gradients of some results, return each variable's, or None if that is zero."""
    known: dict[Tangent, Any] = {}

    def add(tangent: Tangent, gradient: Any) -> None:
        known[tangent] = known[tangent] + gradient if tangent in known else gradient

    for result, gradient in results:
        if result:
            add(result, gradient)
    for tangent in reversed(_sources_first([*known], {})):
        gradient = known.pop(tangent)
        for source, _, apply_adjoint in tangent.terms:
            add(source, apply_adjoint(gradient))
    return [known.get(x) for x in variables]
