"""JAX's `solve` and `inv` of small matrices, as one call.

JAX has no primitive for them. It would factor, make a permutation, gather, and substitute twice,
each in a pass over memory. So the function that writes those steps is replaced, with one that gives
`custom_linear_solve` a primitive, and so keeps JAX's derivative.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax._src.lax import linalg
from jax.interpreters import batching, mlir

from batchla._frameworks.jax.batches import Result, aligned
from batchla._frameworks.jax.primitives import define, mapped
from batchla._frameworks.jax.switch.gains import LARGEST_SOLVE, Match
from batchla._ops.lu import solve

jaxs_own = linalg._solve


class Task(NamedTuple):
    results: tuple[Result]
    is_transposed: bool
    ranks: tuple[int, int] = 2, 2


primitive = define("batchla_solve")


def _in_steps(a: Any, b: Any, *, task: Task) -> list[Any]:
    lu, _, permutation = linalg.lu(a)
    return [linalg.lu_solve(lu, permutation, b, trans=int(task.is_transposed))]


def _mapped(arrays: Sequence[Any], axes: Sequence[int | None], task: Task) -> Any:
    """A matrix that is shared should be factored once."""
    if axes[0] is None:
        return jax.vmap(functools.partial(_in_steps, task=task), (None, axes[1]))(*arrays), [0]
    return mapped(primitive, arrays, axes, task)


batching.primitive_batchers[primitive] = _mapped
mlir.register_lowering(primitive, mlir.lower_fun(_in_steps))


def match(_: str, types: Sequence[Any], options: dict[str, Any]) -> Match:
    *batch, _rows, n = types[0].shape
    turns = options["task"].is_transposed
    return Match(lambda a, b: [solve(a.mT if turns else a, b)], n, math.prod(batch))


def _solution(a: Any, is_transposed: bool, _product: Any, b: Any) -> Any:
    columns = b if b.ndim == 2 else b[:, None]
    task = Task((Result(columns.shape, b.dtype),), is_transposed)
    (x,) = primitive.bind(*aligned([a, columns], task.ranks), task=task)
    return x if b.ndim == 2 else x[:, 0]


def replacement(a: Any, b: Any) -> Any:
    """`jax.numpy` gives it one matrix, under `vmap`."""
    is_small = all(isinstance(n, int) for n in a.shape) and max(a.shape) <= LARGEST_SOLVE
    if not (is_small and b.ndim in (1, 2) and a.shape == b.shape[:1] * 2):
        return jaxs_own(a, b)
    fixed = jax.lax.stop_gradient(a)
    return jax.lax.custom_linear_solve(
        functools.partial(jnp.matmul, a, precision="highest"),
        b,
        functools.partial(_solution, fixed, False),
        functools.partial(_solution, fixed, True),
    )
