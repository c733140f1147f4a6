"""The primitive that stands for a fused function. On a GPU it is one kernel."""

import functools
import math
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import ad, mlir

from batchla._frameworks.jax import custom_call
from batchla._frameworks.jax.batches import Result, aligned, batch_of, whole_batch, with_types
from batchla._frameworks.jax.jobs import register_kernel
from batchla._frameworks.jax.library import as_jax, is_tracing, library
from batchla._frameworks.jax.primitives import define, jvp_of, transpose_of, types_for
from batchla._frontend.library import Stager
from batchla._fuse import failures
from batchla._fuse.call import FusedCall
from batchla._fuse.compiled import Compiled
from batchla._fuse.program import Value


class Task(NamedTuple):
    """Its operands are all the array arguments. `report` is the info or the verdict, if wanted."""

    name: str
    compiled: Compiled
    numbers: bytes  # Of complex128, so that the signs of zeros count.
    report: Value | None

    def __repr__(self) -> str:
        return self.name

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(len(x.shape) for x in self.compiled.program.arrays)

    @property
    def scalars(self) -> list[int]:
        """Their places. The program gives them no batch dimensions, but `vmap` may."""
        return [i for i, x in enumerate(self.compiled.program.arrays) if not x.sources]

    @property
    def results(self) -> tuple[Result, ...]:
        dtype_of = self.compiled.dialect.dtype
        outputs = [
            Result(x.shape, dtype_of(x.dtype), (*x.sources, *self.scalars))
            for x in self.compiled.outputs
        ]
        return *outputs, *[Result((), dtype_of("int32"))] * (self.report is not None)


primitive = define("batchla_fused")


def _steps(task: Task, *arrays: Any) -> list[Any]:
    if any(arrays[i].size != 1 for i in task.scalars):
        axes = [None if x.shape[0] == 1 else 0 for x in arrays]
        given = [x[0] if axis is None else x for x, axis in zip(arrays, axes, strict=True)]
        size = whole_batch(arrays, task.ranks)[0]
        return [*jax.vmap(functools.partial(_steps, task), axes, axis_size=size)(*given)]
    values, numbers = task.compiled.program.numbers, np.frombuffer(task.numbers, complex)
    wanted = *task.compiled.outputs, *[task.report] * (task.report is not None)
    found = task.compiled.plain_run(wanted)(
        [x.reshape(()) if i in task.scalars else x for i, x in enumerate(arrays)],
        [x if "complex" in v.dtype else x.real for x, v in zip(numbers, values, strict=True)],
        keep=False,
    )
    pairs = zip(found, types_for(task, arrays), strict=True)
    return [jnp.broadcast_to(x, wanted.shape).astype(wanted.dtype) for x, wanted in pairs]


@functools.partial(jax.jit, static_argnums=0, inline=True)
def _in_steps(task: Task, *arrays: Any) -> Any:
    types = types_for(task, arrays)

    def cut(*given: Any) -> list[Any]:
        pairs = zip(_steps(task, *given), types, strict=True)
        return [x[tuple(map(slice, wanted.shape))] for x, wanted in pairs]

    return with_types(types, cut)(*arrays)


_lower_steps = mlir.lower_fun(lambda *arrays, task: _in_steps(task, *arrays))


def _lower_kernel(context: Any, *values: Any, task: Task) -> Any:
    compiled, batch = task.compiled, whole_batch(context.avals_in, task.ranks)
    inputs = [context.avals_in[i] for i in compiled.places]
    pairs = [*zip([*inputs, *context.avals_out], compiled.inputs + compiled.outputs, strict=False)]
    ranks, first = [len(value.shape) for _, value in pairs], len(inputs)
    counts, count = [math.prod(x.shape[: len(batch)]) for x, _ in pairs], math.prod(batch)
    # As in a call on arrays, a batch of one gets the kernel that a larger batch would.
    shared = [x == 1 and (count > 1 or not batch) for x in counts[:first]]
    shared += [x != count for x in counts[first:]]
    is_whole = whole_batch(inputs, ranks) == batch and not any(shared[first:])
    if (
        compiled.obstacle
        or task.report not in (None, compiled.info)
        or not (inputs and count)
        or any(x.dtype != value.dtype for x, value in pairs)  # JAX may lack 64-bit dtypes.
        or not (is_whole or custom_call.devices_of(context) == 1)
    ):
        return _lower_steps(context, *values, task=task)
    job = register_kernel(compiled.kernel([(0, each) for each in shared]), ranks)
    call = custom_call.Call(job, np.frombuffer(task.numbers, float).tolist(), True, True)
    given = [values[i] for i in compiled.places]
    return custom_call.lowered(context.replace(avals_in=inputs), given, ranks[:first], call)


def _jvp(arrays: Sequence[Any], tangents: Sequence[Any], task: Task) -> Any:
    return jvp_of(functools.partial(_in_steps, task), arrays, tangents)


def _transpose(cotangents: Sequence[Any], *arrays: Any, task: Task) -> list[Any]:
    return transpose_of(functools.partial(_in_steps, task), cotangents, arrays, by_vjp=False)


ad.primitive_jvps[primitive], ad.primitive_transposes[primitive] = _jvp, _transpose
mlir.register_lowering(primitive, _lower_steps)
mlir.register_lowering(primitive, _lower_kernel, "cuda", cacheable=False)


def _apply(compiled: Compiled, call: FusedCall, report: Value | None) -> list[Any]:
    task = Task(call.name, compiled, np.array(call.numbers, complex).tobytes(), report)
    if not task.results:
        return []
    arrays = [as_jax(x, f"{call.name}: an argument") for x in call.leaves]
    dims = [*map(len, map(batch_of, arrays, task.ranks))]
    found = primitive.bind(*aligned(arrays, task.ranks), task=task)
    # An output has the batch dimensions of only the arguments that it is made from.
    own = [max((dims[i] for i in x.sources), default=0) for x in compiled.outputs]
    outputs = [jax.lax.squeeze(x, range(max(dims) - n)) for x, n in zip(found, own, strict=False)]
    return [*outputs, *found[len(own) :]]


class _Stager(Stager):
    def settings(self) -> Hashable:
        return bool(jax.config.jax_enable_x64)

    def is_weak(self, scalar: Any) -> bool:
        return bool(jax.typeof(scalar).weak_type)

    def eagerly(self) -> AbstractContextManager[Any]:
        context: AbstractContextManager[Any] = jax.ensure_compile_time_eval()
        return context

    def run(self, compiled: Compiled, call: FusedCall, checking: bool, informs: bool) -> list[Any]:
        checking = checking and not is_tracing()
        found = _apply(compiled, call, compiled.info if checking or informs else None)
        if checking and (info := found.pop()).any():
            verdicts = library.to_host(_apply(compiled, call, compiled.verdict)[-1], call.name)
            if (verdicts >= failures.RAISES).any():
                raise failures.failure(call.name, compiled.fallible, verdicts, info)
        return found


stager = _Stager()
