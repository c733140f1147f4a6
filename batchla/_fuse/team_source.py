"""Writes products and the steps between them as a kernel, on kernels/fused_team.cuh.

A value becomes a C++ function of a row and a column. So most steps cost no memory and no barrier,
and only products, reductions and values that take much work are kept in tiles.
"""

import collections
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from batchla._backends.launchers.teams import STEP_TEAMS
from batchla._core.table import ARRAY_SLOTS, DTYPES
from batchla._fuse.elementwise import FOLDS, STEPS, kind_of
from batchla._fuse.entries import constant_entry, extents, rearranged_entry
from batchla._fuse.program import (
    Application,
    Constant,
    Elementwise,
    Rearrangement,
    Reduction,
    Step,
    Value,
)
from batchla._fuse.source import (
    ALIGNMENT,
    READ_BYTES,
    READ_TYPES,
    WARP,
    Kernel,
    fits_tile,
    warps_for,
)

# A value that takes more instructions than this is worked out only once.
_MOST_REPEATED = 16
_FREE = "astype", "conj", "negative", "positive"
_TEAMS = STEP_TEAMS["float32"]
LARGEST_SIZE = _TEAMS[-1][0] ** 2  # In elements.


@dataclass(eq=False)
class _Tile:
    name: str
    dtype: str
    rows: int
    cols: int
    # It takes memory from one line of the kernel to before another.
    first: int
    end: int = 0


class _Entry(NamedTuple):
    name: str
    tiles: frozenset[_Tile]  # That it reads.
    instructions: int = 0


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.tiles: list[_Tile] = []
        self.entries: dict[Value, _Entry] = {}
        self.counter = itertools.count()

    def function(self, dtype: str, text: str, reads: Sequence[_Entry], work: int = 0) -> _Entry:
        name = f"v{next(self.counter)}"
        self.lines.append(
            f"const auto {name} = [&](int i, int j) -> {READ_TYPES[dtype]} {{ return {text}; }};"
        )
        tiles = frozenset().union(*(x.tiles for x in reads))
        return _Entry(name, tiles, work + sum(x.instructions for x in reads))

    def tile(self, dtype: str, rows: int, cols: int, first: int) -> _Entry:
        dtype = "int32" if dtype == "bool" else dtype  # So that no two threads share a word.
        self.tiles.append(tile := _Tile(f"t{len(self.tiles)}", dtype, rows, cols, first))
        return _Entry(tile.name, frozenset([tile]))

    def act(self, line: str, *used: _Entry) -> None:
        self.lines.append(line)
        for tile in (tile for x in used for tile in x.tiles):
            tile.end = len(self.lines)

    def kept(self, entry: _Entry, dtype: str, rows: int, cols: int) -> _Entry:
        tile = self.tile(dtype, rows, cols, len(self.lines))
        self.act(f"item.fill({tile.name}, {entry.name});", tile, entry)
        return tile

    def keep(self, value: Value) -> None:
        self.entries[value] = self.kept(self.entries[value], value.dtype, *extents(value))

    def read(self, value: Value, slot: int, layout_flags: int) -> None:
        """In memory, a vector is one column."""
        is_vector = len(value.shape) == 1
        rows, cols = (value.size, 1) if is_vector else extents(value)
        tile = self.tile(value.dtype, rows, cols, 0)
        if layout_flags or not fits_tile(value):
            stored = f"{DTYPES[value.dtype]}, {layout_flags}"
            self.act(f"item.convert<{stored}>({tile.name}, {slot});", tile)
        else:
            self.act(f"{tile.name}.fetch(call, {slot});", tile)
        text = f"{tile.name}({'j, i' if is_vector else 'i, j'})"
        self.entries[value] = self.function(value.dtype, text, [tile])

    def store(self, value: Value, slot: int) -> None:
        entry, (rows, cols) = self.entries[value], extents(value)
        if len(value.shape) == 1:
            entry, rows, cols = self.function(value.dtype, f"{entry.name}(j, i)", [entry]), cols, 1
        is_tile = any(tile.name == entry.name for tile in entry.tiles)
        tile = entry if is_tile else self.kept(entry, value.dtype, rows, cols)
        self.act(f"item.store({tile.name}, {slot});", tile)

    def write(self, step: Step) -> _Entry:
        dtype, operands = step.results[0].dtype, [self.entries[x] for x in step.operands]
        match step:
            case Constant():
                return self.function(dtype, constant_entry(step), [])
            case Rearrangement():
                text = rearranged_entry(step, [x.name for x in operands])
                return self.function(dtype, text, operands)
            case Elementwise():
                return self.elementwise(step, operands)
            case Reduction():
                return self.reduce(step, operands[0])
        assert isinstance(step, Application)
        return self.multiply(step)

    def elementwise(self, step: Elementwise, operands: list[_Entry]) -> _Entry:
        dtype, function = step.results[0].dtype, STEPS[step.name]
        spread = [
            f"{entry.name}({'i' if rows > 1 else 0}, {'j' if cols > 1 else 0})"
            for entry, (rows, cols) in zip(operands, map(extents, step.operands), strict=True)
        ]
        code = function.code[kind_of(step.operands[-1].dtype)]
        text = code.format(*spread, type=READ_TYPES[dtype])
        work = 0 if step.name in _FREE else function.instructions
        return self.function(dtype, text, operands, work)

    def reduce(self, step: Reduction, entry: _Entry) -> _Entry:
        dtype, shape = step.results[0].dtype, [*extents(step.operands[0])]
        kind, code = READ_TYPES[dtype], STEPS[FOLDS[step.name]].code[kind_of(dtype)]
        combine = f"[]({kind} x, {kind} y) -> {kind} {{ return {code.format('x', 'y')}; }}"
        for axis in sorted(step.axes):
            terms, shape[axis] = shape[axis], 1
            tile = self.tile(dtype, shape[0], shape[1], len(self.lines))
            place = "i, k" if axis == -1 else "k, j"
            term = f"[&](int i, int j, int k) {{ return {entry.name}({place}); }}"
            self.act(f"item.fold<{terms}>({tile.name}, {term}, {combine});", tile, entry)
            entry = tile
        return entry

    def multiply(self, step: Application) -> _Entry:
        """Its result is written only after its factors are read, and so may take their memory."""
        factors = []
        for x in step.operands:
            if self.entries[x].instructions:
                self.keep(x)
            entry = self.entries[x]
            text = f"cast<{READ_TYPES[step.dtype]}>({entry.name}(i, j))"
            factors.append(self.function(step.dtype, text, [entry]))
        tile = self.tile(step.dtype, *extents(step.results[0]), len(self.lines) + 1)
        names = ", ".join(x.name for x in (tile, *factors))
        self.act(f"item.multiply<{step.operands[0].shape[1]}>({names});", tile, *factors)
        return tile


def _placed(tiles: Sequence[_Tile], lanes: int) -> dict[_Tile, tuple[int, int]]:
    """Give each tile the first bytes that are free for all its life. `TeamItem` checks them."""
    places: dict[_Tile, tuple[int, int]] = {}
    for tile in tiles:
        elements = WARP * (-(-tile.rows * (tile.cols | 1) // lanes) | 1)
        size = -(-elements * READ_BYTES[tile.dtype] // ALIGNMENT) * ALIGNMENT
        start = 0
        for first, end in sorted(place for x, place in places.items() if x.end > tile.first):
            start = start if start + size <= first else max(start, end)
        places[tile] = start, start + size
    return places


def _team_for(values: Sequence[Value]) -> tuple[int, int]:
    """Return the lanes and the warps."""
    size = min(max(x.size for x in values), LARGEST_SIZE)
    return next((lanes, warps) for n, lanes, warps, *_ in _TEAMS if size <= n * n)


def team_kernel_for(
    steps: Sequence[Step],
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    travels: Sequence[tuple[int, bool]],
) -> Kernel:
    """Its only applications are products of two matrices. All arrays have the whole batch."""
    lanes, warps = _team_for([*inputs, *(step.results[0] for step in steps)])
    writer, slots = _Writer(), dict(zip(outputs, ARRAY_SLOTS[len(inputs) :], strict=False))
    for value, slot, (layout_flags, _) in zip(inputs, ARRAY_SLOTS, travels, strict=False):
        writer.read(value, slot, layout_flags)
    writer.lines.append("item.group().finish_copies();")
    uses = collections.Counter([*outputs, *(x for step in steps for x in step.operands)])
    for step in steps:
        value = step.results[0]
        writer.entries[value] = writer.write(step)
        if uses[value] > 1 and writer.entries[value].instructions > _MOST_REPEATED:
            writer.keep(value)
        if value in slots:
            writer.store(value, slots[value])

    places = _placed(writer.tiles, lanes)
    group_bytes = max(end for _, end in places.values())
    groups = warps_for(group_bytes) if warps == 1 else 1
    form = "const auto {} = item.tile<{}, {}, {}, {}, {}>();"
    declarations = [
        form.format(x.name, READ_TYPES[x.dtype], x.rows, x.cols, *place)
        for x, place in places.items()
    ]
    body = "\n  ".join(declarations + writer.lines)
    source = f"""namespace batchla::gpu {{
extern "C" __global__ void __launch_bounds__({groups * warps * WARP}) batchla_kernel(
    const __grid_constant__ Call call, int) {{
  const TeamItem<team_spec({lanes}, {warps}, {groups}), {group_bytes}> item(call);
  if (item.group().live(call) == 0) return;
  {body}
}}
}}
"""
    threads, items = groups * warps * WARP, groups * WARP // lanes
    return Kernel("fused_team", source, threads, items, groups * group_bytes)
