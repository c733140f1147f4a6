"""What batchla's primitives share. Each has one parameter, its task."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

from batchla._frameworks.jax.batches import Result, result_types


class Task(Protocol):
    @property
    def ranks(self) -> tuple[int, ...]:
        """How many core dimensions each operand has."""

    @property
    def results(self) -> tuple[Result, ...]: ...


def types_for(task: Task, arrays: Sequence[Any]) -> list[Any]:
    return result_types([*map(jax.typeof, arrays)], task.ranks, task.results)


def mapped(primitive: Any, arrays: Sequence[Any], axes: Sequence[int | None], task: Task) -> Any:
    """`vmap` gives it one more batch dimension."""
    pairs = zip(arrays, axes, strict=True)
    moved = [x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs]
    found = primitive.bind(*moved, task=task)
    varies = [
        x.sources is None or any(axes[i] is not None for i in x.sources) for x in task.results
    ]
    kept = [x if each else x[0] for x, each in zip(found, varies, strict=True)]
    return kept, [0 if each else None for each in varies]


def define(name: str) -> Any:
    primitive = Primitive(name)
    primitive.multiple_results = True
    compiled = jax.jit(primitive.bind, static_argnames="task")

    def evaluate(*arrays: Any, task: Task) -> Any:
        with jax.disable_jit(False):
            return compiled(*arrays, task=task)

    primitive.def_impl(evaluate)
    primitive.def_abstract_eval(lambda *types, task: result_types(types, task.ranks, task.results))
    batching.primitive_batchers[primitive] = functools.partial(mapped, primitive)
    return primitive


def is_zero(tangent: Any) -> bool:
    return type(tangent) is ad.Zero


def zero_for(x: Any) -> Any:
    return ad.Zero(jax.typeof(x).to_tangent_aval())


def picked(items: Sequence[Any], chosen: Sequence[bool]) -> list[Any]:
    return [x for x, is_chosen in zip(items, chosen, strict=True) if is_chosen]


def placed(items: Sequence[Any], chosen: Sequence[bool], others: Sequence[Any] = ()) -> list[Any]:
    """Undo `picked`. The other places have `others`' entries, or None."""
    given = iter(items)
    return [next(given) if x else others[i] if others else None for i, x in enumerate(chosen)]


def jvp_of(function: Callable[..., Any], arrays: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """A primitive's derivative, from a function that does the same in steps."""
    varied = [not is_zero(x) for x in tangents]
    outputs, changes = jax.jvp(
        lambda *given: function(*placed(given, varied, arrays)),
        picked(arrays, varied),
        picked(tangents, varied),
    )
    pairs = zip(outputs, changes, strict=True)
    return outputs, [zero_for(x) if t.dtype == jax.dtypes.float0 else t for x, t in pairs]


def transpose_of(
    function: Callable[..., Any], cotangents: Sequence[Any], arrays: Sequence[Any], by_vjp: bool
) -> list[Any]:
    """Transpose a function that is linear in the undefined arrays. JAX checks that it is, unless
    the work is done `by_vjp`, since such a function is its own derivative.
    """
    linear, used = [*map(ad.is_undefined_primal, arrays)], [not is_zero(x) for x in cotangents]
    zeros = [ad.zeros_like_aval(x.aval) for x in picked(arrays, linear)]

    def restricted(*given: Any) -> list[Any]:
        return picked(function(*placed(given, linear, arrays)), used)

    back = jax.vjp(restricted, *zeros)[1] if by_vjp else jax.linear_transpose(restricted, *zeros)
    return placed(back(picked(cotangents, used)), linear)


def bound(primitive: Any, task: Task) -> Callable[..., Any]:
    return functools.partial(primitive.bind, task=task)
