"""Runs a rule as one GPU kernel, where its matrices fit in a thread."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

from batchla._core.table import ITEM_BYTES
from batchla._derivatives import rules
from batchla._derivatives.algebra import Algebra
from batchla._derivatives.rules import Site
from batchla._frontend.signature import Operation
from batchla._fuse.call import FusedCall
from batchla._fuse.compiled import Compiled
from batchla._fuse.limits import MAX_TILE_BYTES
from batchla._fuse.trees import filled

# More than a user's function may hold, because a rule in steps takes dozens of trips to memory.
MAX_HELD_BYTES = 3200


@functools.cache
def _described(operation: Operation, is_forward: bool) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Return each array's label, and how many core dimensions it has."""
    given = operation.inputs if is_forward else operation.outputs
    arguments = *operation.inputs, *operation.outputs, *given
    return tuple(x.label for x in arguments), tuple(len(x.letters) for x in arguments)


@functools.lru_cache(1024)
def _place_for(*_: Hashable) -> list[Compiled | None]:
    return []


def _compiled(
    site: Site, needed: Sequence[bool] | None, call: FusedCall, arrays: Sequence[Any]
) -> Compiled | None:
    if any(math.prod(core) * ITEM_BYTES[dtype] > MAX_TILE_BYTES for core, dtype in call.cores()):
        return None
    first, end = len(site.operation.inputs), len(site.operation.inputs + site.operation.outputs)

    def derivative(*traced: Any) -> list[Any]:
        algebra = Algebra(traced[0].__array_namespace__(), traced[0].device, lambda x: x)
        parts = traced[:first], traced[first:end], traced[end:]
        if needed is None:
            return rules.forward(site, algebra, *parts)
        return rules.reverse(site, algebra, *parts, needed)

    compiled = Compiled(derivative, call, arrays, {}, MAX_HELD_BYTES)
    return None if compiled.obstacle or not compiled.outputs else compiled


def compiled_rule(
    site: Site, arrays: tuple[Any, ...], needed: tuple[bool, ...] | None
) -> tuple[FusedCall, Compiled | None]:
    """`arrays` are the inputs, the outputs, and then the tangents, or with `needed` gradients."""
    labels, ranks = _described(site.operation, needed is None)
    call = FusedCall(site.operation.name, labels, arrays, {}, None, ranks)
    if call.is_observed and call.stager is None:
        return call, None
    if not (place := _place_for(site, needed, call.key)):
        place.append(_compiled(site, needed, call, arrays))
    return call, place[0]


def one_kernel(
    site: Site, arrays: tuple[Any, ...], needed: tuple[bool, ...] | None = None
) -> list[Any] | None:
    """Return what `rules.forward` does, or with `needed` `rules.reverse`, or None if it cannot.

    The arrays are all on a GPU.
    """
    call, compiled = compiled_rule(site, arrays, needed)
    if compiled is None:
        return None
    call.prepare(compiled.plan, None, False)
    return None if call.obstacle else filled(compiled.template, call.launch(False, False))
