"""Whether a program can be one kernel, with an item in each thread."""

import math
from collections.abc import Sequence

from batchla._core.table import ARRAY_SLOTS, DTYPES, ITEM_BYTES
from batchla._fuse.elementwise import COMPLEX, FOLDS, STEPS, kind_of
from batchla._fuse.program import (
    Application,
    Elementwise,
    Program,
    Reduction,
    Step,
    Value,
    last_uses,
)
from batchla._fuse.source import COMPUTED_TYPES, READ_BYTES, READ_TYPES

# A thread's registers hold half of this. Some spills still cost less than a trip to memory does.
MAX_HELD_BYTES = 2048
# Of an item's arguments, and of its results. A warp's then fit in every GPU's shared memory.
MAX_TILE_BYTES = 1536
MAX_ARRAYS, MAX_NUMBERS = len(ARRAY_SLOTS), 128
# The compiler's time grows with a kernel's instructions, and doubles with this many operations.
OPERATIONS_TO_DOUBLE = 40
MAX_EFFORT = 15_000  # In instructions. That takes up to about 8 s on a slow core.


def _bytes(values: Sequence[Value]) -> int:
    return sum(x.size * READ_BYTES[x.dtype] for x in values)


def _instructions(step: Step) -> int:
    """A rough count."""
    if isinstance(step, Application):
        fusion, a = step.operation.fusion, step.operands[0]
        assert fusion
        m, n = (1, 1, *a.shape)[-2:]
        results = sum(x.size for x in step.results)
        each = fusion.weight * m * n * min(m, n) * step.results[-1].size + results * max(m, n)
        if step.operation.routine == "product":
            each = results * n
        return each * (4 if kind_of(step.dtype) == COMPLEX else 1)
    if isinstance(step, Elementwise):
        each = STEPS[step.name].instructions
        return (
            step.results[0].size * each * (3 if kind_of(step.operands[-1].dtype) == COMPLEX else 1)
        )
    return step.operands[0].size if isinstance(step, Reduction) else 0


def why_no_code(step: Step) -> str | None:
    if not isinstance(step, Application | Elementwise | Reduction):
        return None
    name = step.operation.name if isinstance(step, Application) else step.name
    for value in step.results:
        if value.dtype not in COMPUTED_TYPES:
            return f"A kernel does not compute in {value.dtype}, as its {name} does."
    if not isinstance(step, Application):
        dtype = step.operands[-1].dtype
        has_code = kind_of(dtype) in STEPS[FOLDS.get(name, name)].code
        return None if has_code else f"A kernel has no {name} for {dtype}."
    fusion, core = step.operation.fusion, step.operands[0].shape[-2:]
    if fusion is None or step.backend is not None:
        return f"Its {name} {'names a back end' if fusion else 'has no form for one thread'}."
    if math.prod(core) * ITEM_BYTES[DTYPES[step.dtype]] > fusion.largest_bytes:
        return f"Its {name} of {' x '.join(map(str, core))} is too large for a thread."
    return None


def most_held(steps: Sequence[Step], outputs: Sequence[Value]) -> int:
    """Arguments and constants take no registers until they are used, and a view takes none."""
    owners: dict[Value, set[Value]] = {}
    most = 0
    for step, ended in zip(steps, last_uses(steps, outputs), strict=True):
        if isinstance(step, Application | Elementwise | Reduction):
            owners |= {x: {x} for x in step.results}
        else:
            owners[step.results[0]] = set().union(*(owners.get(x, ()) for x in step.operands))
        if not isinstance(step, Application):  # Its result takes the place of its operands.
            owners = {x: own for x, own in owners.items() if x not in ended}
        most = max(most, _bytes([*set().union(*owners.values())]))
        owners = {x: own for x, own in owners.items() if x not in ended}
    return most


def why_not_one_kernel(
    program: Program,
    steps: Sequence[Step],
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    max_held_bytes: int,
) -> str | None:
    """`inputs` are the array arguments that the steps or the `outputs` need."""
    values = [*inputs, *(x for step in steps for x in step.results)]
    if any(x.size == 0 for x in values):
        return "It has empty matrices."
    for x in values:
        if x.dtype not in (COMPUTED_TYPES if x in outputs else READ_TYPES):
            return f"A kernel does not {'write' if x in outputs else 'read'} {x.dtype}."
    if reason := next(filter(None, map(why_no_code, steps)), None):
        return reason
    if len(inputs) + len(outputs) > MAX_ARRAYS or len(program.numbers) > MAX_NUMBERS:
        return (
            f"A kernel takes at most {MAX_ARRAYS} arrays, with results, and {MAX_NUMBERS} floats."
        )
    if (moved := max(_bytes(inputs), _bytes(outputs))) > MAX_TILE_BYTES:
        return (
            f"It is too large for a thread: an item's arguments or results take {moved:,} bytes, "
            f"and the limit is {MAX_TILE_BYTES:,}."
        )
    operations = sum(step.results[-1].size for step in steps if isinstance(step, Application))
    effort = sum(map(_instructions, steps)) * (1 + operations / OPERATIONS_TO_DOUBLE)
    if effort > MAX_EFFORT:
        return (
            f"It would take too long to compile: it is {effort / MAX_EFFORT:.2f} times as long as "
            "the limit. Fuse its parts, or the body of its loop."
        )
    if (held := most_held(steps, outputs)) > max_held_bytes:
        return (
            f"It is too large for a thread: it holds {held:,} bytes at once, and the limit is "
            f"{max_held_bytes:,}."
        )
    return None
