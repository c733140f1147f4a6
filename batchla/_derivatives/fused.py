"""Runs a rule as one GPU kernel if its matrices fit in a thread, or a few if they fit a team."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

from batchla._core.table import ITEM_BYTES
from batchla._derivatives import rules
from batchla._derivatives.algebra import Algebra
from batchla._derivatives.rules import Site
from batchla._frontend.signature import Operation
from batchla._fuse import limits
from batchla._fuse.call import FusedCall
from batchla._fuse.compiled import Compiled
from batchla._fuse.plain import PlainRun
from batchla._fuse.stages import in_stages
from batchla._fuse.team_source import LARGEST_SIZE
from batchla._fuse.trees import filled

# More than a user's function may hold, because a rule in steps takes dozens of trips to memory. A
# team's kernels are faster than one that holds so much.
MAX_HELD_BYTES = 3200


@functools.cache
def _described(operation: Operation, is_forward: bool) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Return each array's label, and how many core dimensions it has."""
    given = operation.inputs if is_forward else operation.outputs
    arguments = *operation.inputs, *operation.outputs, *given
    return tuple(x.label for x in arguments), tuple(len(x.letters) for x in arguments)


def _largest_bytes(call: FusedCall) -> int:
    return max(math.prod(core) * ITEM_BYTES[dtype] for core, dtype in call.cores())


class _Rule:
    """A rule for one set of dtypes and core shapes. It is traced only once it may be of use."""

    def __init__(self, site: Site, needed: tuple[bool, ...] | None, _key: Hashable) -> None:
        self.site, self.needed = site, needed
        self.traced: Compiled | None = None
        self.stages: list[PlainRun | None] = []

    def _derivative(self, *traced: Any) -> list[Any]:
        operation = self.site.operation
        first, end = len(operation.inputs), len(operation.inputs + operation.outputs)
        algebra = Algebra(traced[0].__array_namespace__(), traced[0].device, lambda x: x)
        parts = traced[:first], traced[first:end], traced[end:]
        if self.needed is None:
            return rules.forward(self.site, algebra, *parts)
        return rules.reverse(self.site, algebra, *parts, self.needed)

    def trace(self, call: FusedCall, arrays: Sequence[Any]) -> Compiled:
        self.traced = self.traced or Compiled(self._derivative, call, arrays, {}, MAX_HELD_BYTES)
        return self.traced

    def for_a_thread(self, call: FusedCall, arrays: Sequence[Any]) -> Compiled | None:
        if self.traced is None and _largest_bytes(call) > limits.MAX_TILE_BYTES:
            return None
        compiled = self.trace(call, arrays)
        return None if compiled.obstacle or not compiled.outputs else compiled

    def for_a_team(self, call: FusedCall, arrays: Sequence[Any]) -> PlainRun | None:
        """Return None also where a thread's kernel is faster."""
        if not self.stages:
            own = self.for_a_thread(call, arrays)
            gains = not own or limits.most_held(own.steps, own.outputs) > limits.MAX_HELD_BYTES
            gains &= all(math.prod(core) <= LARGEST_SIZE for core, _ in call.cores())
            found = in_stages(self.trace(call, arrays), call.shared_limit) if gains else None
            self.stages = [found]
        return self.stages[0]


_rule_for = functools.lru_cache(1024)(_Rule)


def _call_for(site: Site, arrays: tuple[Any, ...], needed: tuple[bool, ...] | None) -> FusedCall:
    labels, ranks = _described(site.operation, needed is None)
    return FusedCall(site.operation.name, labels, arrays, {}, None, ranks)


def compiled_rule(
    site: Site, arrays: tuple[Any, ...], needed: tuple[bool, ...] | None
) -> tuple[FusedCall, Compiled | None]:
    """`arrays` are the inputs, the outputs, and then the tangents, or with `needed` gradients."""
    call = _call_for(site, arrays, needed)
    if call.is_observed and call.stager is None:
        return call, None
    return call, _rule_for(site, needed, call.key).for_a_thread(call, arrays)


def _have_one_batch(call: FusedCall) -> bool:
    """A shared matrix would get a gradient for each item, which a rule in steps avoids."""
    pairs = zip(call.leaves, call.cores(), strict=True)
    batches = {tuple(x.shape[: len(x.shape) - len(core)]) for x, (core, _) in pairs}
    return len(batches) == 1 and 0 not in batches.pop()


def in_kernels(
    site: Site, arrays: tuple[Any, ...], needed: tuple[bool, ...] | None = None
) -> list[Any] | None:
    """Return what `rules.forward` does, or with `needed` `rules.reverse`, or None if it cannot.

    The arrays are all on a GPU.
    """
    call = _call_for(site, arrays, needed)
    if not call.is_on_gpu:  # A framework observes them.
        return None
    rule = _rule_for(site, needed, call.key)
    if (stages := rule.for_a_team(call, arrays)) and _have_one_batch(call):
        found: list[Any] = filled(rule.trace(call, arrays).template, stages(call.leaves, []))
        return found
    if not (compiled := rule.for_a_thread(call, arrays)):
        return None
    call.prepare(compiled.plan, None, False)
    return None if call.obstacle else filled(compiled.template, call.launch(False, False))
