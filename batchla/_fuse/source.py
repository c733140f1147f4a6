"""Writes a program as a kernel, on include/batchla/kernels/fused.cuh.

A value becomes an array of C++ names, one for each element, so a step that only moves elements
writes no code. The source holds only batchla's own words and numbers, and no text of the user's.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchla._core.table import ARRAY_SLOTS, CONJUGATED, DTYPES, ITEM_BYTES, operands_of
from batchla._dispatch.precision import keeps_tiny_values
from batchla._fuse.elementwise import FOLDS, STEPS, kind_of
from batchla._fuse.failures import RAISES
from batchla._fuse.program import (
    Application,
    Constant,
    Elementwise,
    Rearrangement,
    Reduction,
    Step,
    Value,
)

COMPUTED_TYPES = {
    "bool": "bool",
    "int32": "int",
    "int64": "int64",
    "float32": "float",
    "float64": "double",
    "complex64": "Complex<float>",
    "complex128": "Complex<double>",
}
# Narrower dtypes can only be read, and are widened.
READ_TYPES = {
    **COMPUTED_TYPES,
    **dict.fromkeys(["int8", "int16", "uint8", "uint16"], "int"),
    **dict.fromkeys(["float16", "bfloat16"], "float"),
    "uint32": "int64",
}
_TYPE_BYTES = {kind: ITEM_BYTES[DTYPES[dtype]] for dtype, kind in COMPUTED_TYPES.items()}
# Of an element in a kernel, where a bool also takes a word.
READ_BYTES = {dtype: max(_TYPE_BYTES[kind], 4) for dtype, kind in READ_TYPES.items()}
_DOUBLED = {"float32": "float64", "complex64": "complex128"}
WARP, ALIGNMENT = 32, 16
# Warps are added to a block until it has about this much shared memory, or this many.
_BLOCK_BYTES, _MAX_WARPS = 16384, 4

Names = NDArray[np.object_]


class Travel(NamedTuple):
    """How an array lies in memory, as far as a kernel is compiled for that."""

    layout_flags: int
    is_shared: bool  # An input by the whole batch, or an output by any of its items.


class Kernel(NamedTuple):
    entry: str  # The file in include/batchla/kernels/ that the source follows.
    source: str
    # Of a block.
    threads: int
    items: int
    shared_bytes: int


def warps_for(bytes_each: int) -> int:
    return max(1, min(_BLOCK_BYTES // max(bytes_each, 1), _MAX_WARPS))


def literal(x: Any, dtype: str) -> str:
    if "complex" in dtype:
        part = "float32" if dtype == "complex64" else "float64"
        return f"{READ_TYPES[dtype]}({literal(x.real, part)}, {literal(x.imag, part)})"
    if "float" not in dtype:
        return f"{READ_TYPES[dtype]}({int(x) % 2**64}ull)"
    if math.isfinite(x):
        return f"{READ_TYPES[dtype]}({float(x).hex()})"
    word = "not_a_number" if math.isnan(x) else "infinity"
    return f"({'-' if x < 0 else ''}{word}<{READ_TYPES[dtype]}>())"


def _names(texts: Iterable[str], shape: Sequence[int]) -> Names:
    return np.array([*texts], object).reshape(shape)


def _formatted(form: str, names: Names) -> Names:
    return _names(map(form.format, names.flat), names.shape)


def _extents(shape: Sequence[int]) -> tuple[int, int]:
    """Of the matrix that holds an array. A vector is one column."""
    return (math.prod(shape[:-1]), shape[-1]) if len(shape) > 1 else (math.prod(shape), 1)


def _elements(matrix: str, shape: Sequence[int]) -> Names:
    return _names((f"{matrix}({i}, {j})" for i, j in np.ndindex(_extents(shape))), shape)


def _matrix_type(dtype: str, shape: Sequence[int]) -> str:
    return "Matrix<{}, {}, {}>".format(READ_TYPES[dtype], *_extents(shape))


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[Value, Names] = {}
        self.routines: dict[str, str] = {}
        self.counter = itertools.count()
        self.used_bytes = self.most_bytes = 0

    def define(self, kind: str, expression: str) -> str:
        name = f"v{next(self.counter)}"
        self.lines.append(f"const {kind} {name} = {expression};")
        return name

    def routine(self, name: str, flags: int) -> str:
        """Behind a lambda, a routine is optimised once, and only then copied to its callers."""
        function = f"[](auto&&... x) {{ return routines::{name}<{flags}>(x...); }}"
        if function not in self.routines:
            self.routines[function] = self.define("auto", function)
        return self.routines[function]

    def reserve(self, value: Value, matrices: int) -> tuple[int, int]:
        """Return the start and the end of a tile. `Item::tile` checks them."""
        start, item = self.used_bytes, READ_BYTES[value.dtype]
        self.used_bytes += -(-matrices * (value.size | 1) * item // ALIGNMENT) * ALIGNMENT
        self.most_bytes = max(self.most_bytes, self.used_bytes)
        return start, self.used_bytes

    def tile(self, value: Value) -> str:
        fields = READ_TYPES[value.dtype], *_extents(value.shape), *self.reserve(value, WARP)
        return self.define("auto", "item.tile<{}, {}, {}, {}, {}>()".format(*fields))

    def read(self, value: Value, slot: int, travel: Travel) -> None:
        stored = f"{READ_TYPES[value.dtype]}, {DTYPES[value.dtype]}, {travel.layout_flags}"
        form = "{}"
        if travel.is_shared:
            place = "{}, {}, {}".format(*_extents(value.shape), self.reserve(value, 1)[0])
            name = self.define("auto", f"item.broadcast<{stored}, {place}>({slot})")
        elif fits_tile(value) and not travel.layout_flags & ~CONJUGATED:
            name, form = self.tile(value), "conjugate({})" if travel.layout_flags else form
            self.lines.append(f"{name}.fetch(call, {slot});")
        else:
            name = self.define("auto", f"item.converted<{stored}>({slot})")
        self.names[value] = _formatted(form, _elements(name, value.shape))

    def matrix(self, names: Names, dtype: str) -> str:
        elements = ", ".join(f"cast<{READ_TYPES[dtype]}>({name})" for name in names.flat)
        return self.define(_matrix_type(dtype, names.shape), f"{{{{{elements}}}}}")

    def element(self, name: str, of: str, to: str, *operands: str) -> str:
        code, kind = STEPS[name].code[kind_of(of)], READ_TYPES[to]
        return self.define(kind, code.format(*operands, type=kind))

    def write(self, step: Step) -> None:
        result, operands = step.results[0], [self.names[x] for x in step.operands]
        texts: Iterable[str]
        match step:
            case Constant():
                texts = (literal(x, result.dtype) for x in np.ravel(step.data))
            case Elementwise():
                dtypes = step.operands[-1].dtype, result.dtype
                spread = [np.broadcast_to(x, result.shape).flat for x in operands]
                texts = map(functools.partial(self.element, step.name, *dtypes), *spread)
            case Rearrangement():
                texts = np.asarray(step.function(np, *operands), object).flat
            case Reduction():
                fold = functools.partial(self.element, FOLDS[step.name], result.dtype, result.dtype)
                last = np.moveaxis(operands[0], step.axes, range(-len(step.axes), 0))
                texts = (functools.reduce(fold, terms) for terms in last.reshape(result.size, -1))
            case Application():
                return self.apply(step)
        self.names[result] = _names(texts, result.shape)

    def apply(self, step: Application) -> None:
        """An item may hold several matrices for an operation."""
        for value in step.results:
            self.names[value] = np.empty(value.shape, object)
        for index in np.ndindex(step.results[-1].shape):
            self.call_routine(step, index)

    def call_routine(self, step: Application, index: tuple[Any, ...]) -> None:
        """See include/batchla/routines/matrix.cuh."""
        operation, flags = step.operation, step.operation.flags | step.flags
        in_array = any(x.operand == "cutoff" for x in operation.inputs)
        doubles = keeps_tiny_values(operation.routine, flags, step.cutoff or 0, in_array)
        working, extra = _DOUBLED if doubles else {}, step.results[-1].shape
        given, made = {}, {}
        for argument, value in zip(operation.inputs, step.operands, strict=False):
            core = value.shape[max(len(value.shape) - len(argument.letters), 0) :]
            names = np.broadcast_to(self.names[value], extra + core)[(*index, ...)]
            dtype = working.get(step.dtype, step.dtype) if argument.is_promoted else "float64"
            if argument.operand in ("pivots", "prior"):
                names, dtype = _formatted("as_index({})", names), "int32"
            given[argument.operand] = self.matrix(names, dtype)
        for argument, value in zip(operation.outputs, step.results[:-1], strict=False):
            made[argument.operand] = name = f"v{next(self.counter)}"
            core, dtype = value.shape[len(extra) :], working.get(value.dtype, value.dtype)
            self.lines.append(f"{_matrix_type(dtype, core)} {name};")
            rounding = f"cast<{READ_TYPES[value.dtype]}>({{}})"
            self.names[value][(*index, ...)] = _formatted(rounding, _elements(name, core))
        inputs, outputs = operands_of(operation.routine)
        arguments = [given.get(x, "Absent()") for x in inputs]
        arguments += [made.get(x, "Absent()") for x in outputs]
        known = [step.cutoff or 0, step.parameter] if step.parameter else [step.cutoff]
        arguments += [literal(x, "float64") for x in known if x is not None]
        arguments += [self.names[x].item() for x in step.operands[len(operation.inputs) :]]
        call = f"{self.routine(operation.routine, flags)}({', '.join(arguments)})"
        self.names[step.results[-1]][index] = self.define("int", call)

    def store(self, outputs: Sequence[tuple[Value, int, Travel]]) -> None:
        """Every input is in registers before the outputs' tiles take the inputs' memory."""
        matrices = [self.matrix(self.names[value], value.dtype) for value, _, _ in outputs]
        self.lines.append("item.sync();")
        self.used_bytes, stores = 0, []
        for matrix, (value, slot, travel) in zip(matrices, outputs, strict=True):
            if fits_tile(value) and not travel.is_shared:
                tile = self.tile(value)
                self.lines.append(f"put({tile}, {matrix});")
                stores.append(f"{tile}.store(call, {slot});")
            else:
                stores.append(f"item.store({slot}, {matrix});")
        self.lines += ["item.sync();", *stores]


def fits_tile(value: Value) -> bool:
    return value.dtype in COMPUTED_TYPES and value.dtype != "bool"


def kernel_for(
    steps: Sequence[Step],
    numbers: Sequence[Value],
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    reports: tuple[Value, Value],
    travels: Sequence[Travel],
) -> Kernel:
    """`travels` has an entry for each input and output. `reports` are the info and the verdict."""
    writer = _Writer()
    arrays = [*zip([*inputs, *outputs], ARRAY_SLOTS, travels, strict=False)]
    # The copies that do not wait start first.
    for array in sorted(arrays[: len(inputs)], key=lambda array: array[2].is_shared):
        writer.read(*array)
    writer.lines.append("item.finish_copies();")
    for i, value in enumerate(numbers):
        parts = [
            f"numbers.values[{2 * i + part}]" for part in range(1 + ("complex" in value.dtype))
        ]
        writer.names[value] = _names([f"{READ_TYPES[value.dtype]}({', '.join(parts)})"], ())
    for step in steps:
        writer.write(step)
    info, verdict = (writer.names[x].item() for x in reports)
    writer.lines.append(f"item.report({info}, {verdict}, {verdict} >= {RAISES});")
    writer.store(arrays[len(inputs) :])

    warps = warps_for(writer.most_bytes)
    body = "\n  ".join(writer.lines)
    source = f"""namespace batchla::gpu {{
extern "C" __global__ void __launch_bounds__({warps * WARP}) batchla_kernel(
    const __grid_constant__ Call call,
    const __grid_constant__ Numbers<{max(2 * len(numbers), 1)}> numbers) {{
  const Item<{warps}, {writer.most_bytes}> item(call);
  if (item.warp_is_idle()) return;
  {body}
}}
}}
"""
    return Kernel("fused", source, warps * WARP, warps * WARP, warps * writer.most_bytes)
