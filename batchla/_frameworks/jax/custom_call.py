"""Writes a call of the handler into XLA's program."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import mlir

from batchla._frameworks.jax import handler
from batchla._frameworks.jax.batches import batch_of, whole_batch

_PLAIN, _RECORDABLE = "batchla", "batchla_recordable"

for _platform in "cpu", "CUDA":
    jax.ffi.register_ffi_target(_PLAIN, handler.PLAIN, _platform)
jax.ffi.register_ffi_target(
    _RECORDABLE, dict.fromkeys(["initialize", "execute"], handler.RECORDABLE), "CUDA"
)
for _target in _PLAIN, _RECORDABLE:
    jax.ffi.register_ffi_target_as_batch_partitionable(_target)


class Call(NamedTuple):
    job: str
    numbers: Sequence[float]
    on_gpu: bool
    is_recordable: bool  # Whether it only launches batchla's kernels, and takes no scratch.
    flags: int = 0
    backend: str | None = None


def devices_of(context: Any) -> int:
    """Among how many devices XLA may share out a call."""
    axes = context.module_context.axis_context
    if isinstance(axes, mlir.SPMDAxisContext):
        return math.prod(n for name, n in axes.mesh.shape.items() if name not in axes.manual_axes)
    return int(axes.num_devices)


def _is_transpose(value: Any) -> bool:
    """The handler then reads what was transposed, which spares XLA a copy."""
    if getattr(value.owner, "name", None) != "stablehlo.transpose":
        return False
    order = [*value.owner.attributes["permutation"]]
    return order == [*range(len(order) - 2), len(order) - 1, len(order) - 2]


def _sharding_rule(inputs: Sequence[Any], outputs: Sequence[Any], batch: Sequence[int]) -> Any:
    """In Shardy's notation: only the axes of the batch may be cut."""
    extents = [*batch]
    whole: list[str] = []

    def name(factor: int) -> str:
        return chr(ord("i") + factor) if factor < 18 else f"z_{factor - 17}"

    def factors(x: Any) -> str:
        names = []
        for axis, extent in enumerate(x.shape):
            if axis < len(batch) and extent == batch[axis]:
                names.append(name(axis))
                continue
            names.append(name(len(extents)))
            extents.append(extent)
            whole.extend(names[-1:] if axis >= len(batch) else ())
        return f"[{', '.join(names)}]"

    left, right = (", ".join(map(factors, types)) for types in (inputs, outputs))
    sizes = ", ".join(f"{name(i)}={extent}" for i, extent in enumerate(extents))
    rule = f"({left})->({right}) {{{sizes}}} need_replication={{{', '.join(whole)}}}, custom"
    return mlir.ir.Attribute.parse(f"#sdy.op_sharding_rule<{rule}>")


def _broadcast(context: Any, value: Any, old: Any, new: Any) -> Any:
    own = context.replace(primitive=None, avals_in=[old], avals_out=[new])
    return mlir.lower_fun(lambda x: [jnp.broadcast_to(x, new.shape)])(own, value)[0]


def lowered(context: Any, values: Sequence[Any], ranks: Sequence[int], call: Call) -> Any:
    """XLA cuts every operand along the same axes, even one that is broadcast along them.

    So such an operand is repeated once for each device, and the handler reads the first copy that
    it gets. If there are several devices, the results must have the whole batch.
    """
    devices, batch = devices_of(context), whole_batch(context.avals_in, ranks)
    values, types, layouts = [*values], [*context.avals_in], []
    for i, (x, rank) in enumerate(zip(context.avals_in, ranks, strict=True)):
        shared = [axis for axis, n in enumerate(batch_of(x, rank)) if n != batch[axis]]
        if shared and devices > 1:
            shape = [min(batch[j], devices) if j in shared else n for j, n in enumerate(x.shape)]
            types[i] = x.update(shape=tuple(shape))
            values[i] = _broadcast(context, values[i], x, types[i])
        layouts.append((is_turned := rank == 2 and _is_transpose(values[i]), shared))
        if is_turned:
            values[i] = values[i].owner.operands[0]
            types[i] = x.update(shape=(*x.shape[:-2], *x.shape[:-3:-1]))
    extra = {}
    if devices > 1 and batch and all(batch):
        extra["mhlo.frontend_attributes"] = mlir.ir_attribute({"num_batch_dims": str(len(batch))})
        extra["sdy.sharding_rule"] = _sharding_rule(types, context.avals_out, batch)
    target = _RECORDABLE if call.is_recordable else _PLAIN
    return jax.ffi.ffi_lowering(target, extra_attributes=extra)(
        context.replace(avals_in=types),
        *values,
        job=call.job,
        numbers=np.array([*call.numbers, 0], np.float64),  # XLA takes no empty array.
        options=np.array(
            handler.options_for(call.on_gpu, call.flags, call.backend, layouts), np.int64
        ),
    )
