"""The primitive that applies an operation's derivative, or its transpose.

JAX would transpose the steps of forward mode itself, but the rules' own reverse mode also keeps
failed matrices and rounding errors out of gradients.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.interpreters import ad, mlir

from batchla._derivatives import rules
from batchla._derivatives.algebra import Algebra
from batchla._derivatives.fused import compiled_rule
from batchla._derivatives.rules import Site
from batchla._frameworks.jax.batches import Result, whole_batch, with_types
from batchla._frameworks.jax.primitives import define, is_zero, jvp_of, picked, placed, types_for
from batchla._fuse.trees import filled

_ALGEBRA = Algebra(jnp, None, jax.lax.stop_gradient)


class Task(NamedTuple):
    """Its operands are a point, which has each of the operation's arguments, and then vectors.

    Going forward, there is a vector for each input that is `given`, and a result for each output
    that is `wanted`. In reverse, inputs and outputs change places.
    """

    site: Site
    is_forward: bool
    given: tuple[bool, ...]
    wanted: tuple[bool, ...]
    results: tuple[Result, ...]

    def __repr__(self) -> str:
        return f"{self.site.operation.name} {'forward' if self.is_forward else 'reverse'}"

    @property
    def ranks(self) -> tuple[int, ...]:
        operation = self.site.operation
        varied = picked(operation.inputs if self.is_forward else operation.outputs, self.given)
        return tuple(len(x.letters) for x in (*operation.arguments, *varied))


primitive = define("batchla_derivative")


def _bind(
    site: Site, is_forward: bool, point: Sequence[Any], given: Sequence[Any], wanted: Sequence[Any]
) -> list[Any]:
    """`wanted` has the type of each result, and both lists have None in the other places."""
    are_given, are_wanted = (tuple(x is not None for x in each) for each in (given, wanted))
    arrays, dims = [*point, *picked(given, are_given)], point[-1].ndim
    batch = jnp.broadcast_shapes(*(x.shape[:dims] for x in arrays))

    def result(x: Any) -> Result:
        summed = tuple(axis - dims for axis in range(dims) if x.shape[axis] != batch[axis])
        return Result(x.shape[dims:], x.dtype, summed=summed)

    results = tuple(map(result, picked(wanted, are_wanted)))
    task = Task(site, is_forward, are_given, are_wanted, results)
    return placed(primitive.bind(*arrays, task=task), are_wanted)


def tangents(
    site: Site, inputs: Sequence[Any], outputs: Sequence[Any], given: Sequence[Any]
) -> list[Any]:
    """`outputs` end with info. None stands for zero."""
    own = outputs[: len(site.operation.outputs)]
    wanted = [x if jnp.issubdtype(x.dtype, jnp.inexact) else None for x in own]
    return _bind(site, True, [*inputs, *outputs], given, wanted)


def _fitted(x: Any, result: Result, wanted: Any) -> Any:
    if x is None:
        return jnp.zeros(wanted.shape, wanted.dtype)
    axes = tuple(axis - len(result.core) for axis in result.summed if x.ndim)
    x = jax.lax.expand_dims(x, range(wanted.ndim - x.ndim))
    x = x if jnp.iscomplexobj(wanted) else x.real
    return jnp.broadcast_to(x.sum(axes, keepdims=True) if axes else x, wanted.shape)


def _steps(task: Task, types: Sequence[Any], may_fuse: bool, *arrays: Any) -> list[Any]:
    site, operation = task.site, task.site.operation
    first, end = len(operation.inputs), len(operation.arguments)
    inputs, outputs = arrays[:first], arrays[first : first + len(operation.outputs)]
    vectors, batch = placed(arrays[end:], task.given), whole_batch(arrays, task.ranks)
    if not task.is_forward:

        def spread(x: Any) -> Any:
            return jnp.broadcast_to(x, batch + x.shape[len(batch) :])

        # The rules' gradients are the conjugates of JAX's.
        vectors = [None if x is None else spread(x.conj()) for x in vectors]
        outputs = tuple(map(spread, outputs))
    needed = None if task.is_forward else task.wanted
    call, compiled = None, None
    if may_fuse:
        call, compiled = compiled_rule(site, (*inputs, *outputs, *vectors), needed)
    if call and call.stager and compiled:
        found = filled(compiled.template, call.stager.run(compiled, call, False, False))
    elif needed is None:
        found = rules.forward(site, _ALGEBRA, inputs, outputs, vectors)
    else:
        # Under `vmap`, a gradient may have more entries than its input.
        sums = [x.shape for x in picked(inputs, needed)] == [x.shape for x in types]
        rest = needed, batch if sums else (), arrays[end - 1] == 0
        found = rules.reverse(site, _ALGEBRA, inputs, outputs, vectors, *rest)
    found = [*map(_fitted, picked(found, task.wanted), task.results, types)]
    return found if task.is_forward else [x.conj() for x in found]


@functools.partial(jax.jit, static_argnums=(0, 1), inline=True)
def _in_steps(task: Task, may_fuse: bool, *arrays: Any) -> Any:
    types = types_for(task, arrays)
    return with_types(types, functools.partial(_steps, task, types, may_fuse))(*arrays)


def _jvp(arrays: Sequence[Any], changes: Sequence[Any], task: Task) -> Any:
    return jvp_of(functools.partial(_in_steps, task, False), arrays, changes)


def _transpose(cotangents: Sequence[Any], *arrays: Any, task: Task) -> list[Any]:
    end = len(task.site.operation.arguments)
    given = placed([None if is_zero(x) else x for x in cotangents], task.wanted)
    if all(x is None for x in given):
        return [None] * len(arrays)
    types = [x.aval if ad.is_undefined_primal(x) else None for x in arrays[end:]]
    found = _bind(task.site, not task.is_forward, arrays[:end], given, placed(types, task.given))
    return [None] * end + picked(found, task.given)


ad.primitive_jvps[primitive], ad.primitive_transposes[primitive] = _jvp, _transpose
mlir.register_lowering(primitive, mlir.lower_fun(lambda *x, task: _in_steps(task, False, *x)))
mlir.register_lowering(
    primitive, mlir.lower_fun(lambda *x, task: _in_steps(task, True, *x)), "cuda"
)
