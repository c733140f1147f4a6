"""A call at which derivatives are taken, and how its batch takes part in a gradient."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from batchla._core.table import UPPER
from batchla._derivatives.algebra import Algebra, adjoint
from batchla._derivatives.linear import Tangent, times


class Point(NamedTuple):
    algebra: Algebra
    flags: int
    cutoff: float
    parameter: float
    inputs: dict[str, Any]  # By the routine table's names. The matrices have the results' dtype.
    outputs: Sequence[Any]
    wanted: Sequence[bool]  # By output. A rule may leave out the work for the others.
    # The rest is only for reverse mode. `keep` has the batch's shape. It is false where the results
    # are not used, at least for each such matrix that failed, whose NaNs must reach no gradient.
    keep: Any = None
    is_trial: bool = False  # Whether a rule may give NaN for the matrices that take more work.
    # Along these axes of the batch, counted from its end, the matrix is the same, or b is.
    shared: tuple[int, ...] = ()
    shared_b: tuple[int, ...] = ()

    @property
    def a(self) -> Any:
        return self.inputs["a"]

    @property
    def xp(self) -> Any:
        return self.algebra.xp

    @property
    def upper(self) -> bool:
        return bool(self.flags & UPPER)

    @property
    def zero(self) -> Tangent:
        return Tangent(self.algebra)

    @property
    def prior(self) -> Any:
        """The info of stored factors."""
        if "prior" in self.inputs:
            return self.inputs["prior"]
        return self.xp.zeros((), dtype=self.xp.int32, device=self.algebra.device)

    def _masked(self, x: Any, rank: int = 2, shared: tuple[int, ...] = ()) -> Any:
        if self.keep is None:
            return x
        keep = self.xp.any(self.keep, axis=shared, keepdims=True) if shared else self.keep
        return self.xp.where(keep[(..., *[None] * rank)], x, 0)

    def guarded(self, t: Tangent, rank: int = 2, of_b: bool = False) -> Tangent:
        """An input's tangent with `rank` core dimensions, whose gradient is zero where unused."""
        if self.keep is None:
            return t
        return t.map(lambda x: x, lambda x: self._masked(x, rank, () if of_b else self.shared))

    def spread(self, t: Tangent) -> Tangent:
        """From a vector for each matrix, to one for each entry of the batch."""
        axes = tuple(axis - 1 for axis in self.shared)
        return t.map(lambda x: x, lambda x: self.xp.sum(x, axis=axes, keepdims=True)) if axes else t

    def applied(self, t: Tangent, x: Any, of_b: bool = False) -> Tangent:
        """Multiply a tangent of the matrix by columns that each entry of the batch has of its own.

        With `spread`, this is the only way from the matrix's batch to the whole one.
        """
        shared = self.shared_b if of_b else self.shared
        return t.map(
            lambda y: times(y, x),
            lambda y: self._summed_outer(self._masked(y), self._masked(x), shared),
        )

    def scaled(self, t: Tangent, x: Any) -> Tangent:
        """As `applied`, for the tangent of a diagonal."""
        return t.map(
            lambda y: y[..., None] * x,
            lambda y: self.xp.sum(self._masked(y) * self._masked(x).conj(), axis=-1),
        )

    def applied_both_ways(self, t: Tangent, x: Any, y: Any) -> tuple[Tangent, Tangent]:
        """Return T X and T^H Y, as `applied` would. Their gradients take one product, not two."""

        def back(first: Any, second: Any) -> Any:
            pairs = [pair for pair in ((first, x), (y, second)) if all(z is not None for z in pair)]
            left, right = (self.xp.concat(z, axis=-1) for z in zip(*pairs, strict=True))
            return self._summed_outer(self._masked(left), self._masked(right), self.shared)

        return t.fork(lambda z: (times(z, x), times(adjoint(z), y)), back)

    def _summed_outer(self, x: Any, y: Any, shared: tuple[int, ...]) -> Any:
        """The entries to sum become more columns of x and y, so that no matrix is made for each."""
        if not shared:
            return times(x, adjoint(y))
        batch, length = [*x.shape[:-2]], x.shape[-1]
        own = [1 if axis in shared else batch[axis] for axis in range(-len(batch), 0)]
        for axis in shared:
            length *= batch[axis]
        sources, places = tuple(axis - 2 for axis in shared), tuple(range(-len(shared) - 1, -1))

        def widened(z: Any) -> Any:
            whole = self.xp.broadcast_to(z, (*batch, *z.shape[-2:]))
            moved = self.xp.moveaxis(whole, sources, places)
            return self.xp.reshape(moved, (*own, z.shape[-2], length))

        return times(widened(x), adjoint(widened(y)))
