"""The primitive that stands for any operation."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.interpreters import ad, mlir

from batchla._derivatives.rules import Site, rule_of
from batchla._dispatch.preferences import HOST_ORDER
from batchla._dispatch.registry import why_unavailable
from batchla._frameworks.jax import custom_call, derivative
from batchla._frameworks.jax.batches import Result
from batchla._frameworks.jax.primitives import bound, define, is_zero, transpose_of, zero_for
from batchla._frameworks.jax.recording import is_recordable


class Task(NamedTuple):
    site: Site
    backend: str | None
    results: tuple[Result, ...]  # Info is the last, or is left out.

    def __repr__(self) -> str:
        return self.site.operation.name

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(len(x.letters) for x in self.site.operation.inputs)

    def with_info(self) -> "Task":
        lacks = len(self.ranks + self.results) < len(self.site.operation.arguments)
        return self._replace(results=self.results + (Result((), jnp.dtype("int32")),) * lacks)


primitive = define("batchla")


def _jvp(arrays: Sequence[Any], tangents: Sequence[Any], task: Task) -> Any:
    operation, count = task.site.operation, len(task.results)
    found = primitive.bind(*arrays, task=task.with_info())
    pairs = zip(operation.inputs, tangents, strict=True)
    given = [t if argument.is_promoted and not is_zero(t) else None for argument, t in pairs]
    changes = [None] * count
    if rule_of(operation) and any(t is not None for t in given):
        changes[: len(operation.outputs)] = derivative.tangents(task.site, arrays, found, given)
    pairs = zip(found, changes, strict=False)
    return found[:count], [zero_for(x) if t is None else t for x, t in pairs]


def _transpose(cotangents: Sequence[Any], *arrays: Any, task: Task) -> list[Any]:
    operation = task.site.operation
    pairs = zip(operation.inputs, arrays, strict=True)
    linear = [argument.operand for argument, x in pairs if ad.is_undefined_primal(x)]
    is_linear = linear == ["b"] or (operation.routine == "product" and linear == ["a"])
    if not is_linear or not all(map(is_zero, cotangents[1:])):
        raise NotImplementedError(f"{operation.name} is not linear, and so has no transpose.")
    return transpose_of(bound(primitive, task), cotangents, arrays, by_vjp=True)


def _lower(on_gpu: bool, context: Any, *values: Any, task: Task) -> Any:
    operation, flags, cutoff, _, parameter = task.site
    records = on_gpu and task.backend is None and is_recordable(operation, flags, context.avals_in)
    # This loads the back ends, which the handler could do only with the GIL.
    for name in () if on_gpu else HOST_ORDER:
        why_unavailable(name)
    numbers = cutoff, parameter
    call = custom_call.Call(operation.key, numbers, on_gpu, records, flags, task.backend)
    return custom_call.lowered(context, values, task.ranks, call)


ad.primitive_jvps[primitive], ad.primitive_transposes[primitive] = _jvp, _transpose
for _platform in "cpu", "cuda":
    # A cached rule could not see what made its operands.
    _rule = functools.partial(_lower, _platform == "cuda")
    mlir.register_lowering(primitive, _rule, _platform, cacheable=False)
