"""The operands and results of batchla's primitives, which all have as many batch dimensions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec


class Result(NamedTuple):
    core: tuple[int, ...]
    dtype: Any
    sources: tuple[int, ...] | None = None  # The operands whose batch it has, if not all.
    summed: tuple[int, ...] = ()  # Axes of the batch, from its end, along which it has one entry.


def batch_of(x: Any, rank: int) -> tuple[int, ...]:
    return tuple(x.shape[: len(x.shape) - rank])


def whole_batch(arrays: Sequence[Any], ranks: Sequence[int]) -> tuple[int, ...]:
    return tuple(jnp.broadcast_shapes(*map(batch_of, arrays, ranks)))


def _typed(types: Sequence[Any], ranks: Sequence[int]) -> Callable[[Sequence[int], Any], Any]:
    """Return what gives the type of a shape and a dtype, sharded over the batch as these are."""
    like = next((x for x in types if not x.sharding.mesh.empty), types[0])
    axes = [
        next((x.sharding.spec[axis] for x in types if x.sharding.spec[axis] is not None), None)
        for axis in range(like.ndim - ranks[types.index(like)])
    ]

    def type_of(shape: Sequence[int], dtype: Any) -> Any:
        spec = [axes[i] if i < len(axes) and n != 1 else None for i, n in enumerate(shape)]
        sharding = like.sharding.update(spec=PartitionSpec(*spec))
        return like.update(shape=tuple(shape), dtype=dtype, weak_type=False, sharding=sharding)

    return type_of


def result_types(
    types: Sequence[Any], ranks: Sequence[int], results: Sequence[Result]
) -> list[Any]:
    type_of, whole = _typed(types, ranks), whole_batch(types, ranks)

    def batch_for(result: Result) -> list[int]:
        own = [batch_of(types[i], ranks[i]) for i in result.sources or ()]
        batch = whole if result.sources is None else jnp.broadcast_shapes([1] * len(whole), *own)
        return [1 if axis in result.summed else batch[axis] for axis in range(-len(batch), 0)]

    return [type_of((*batch_for(x), *x.core), x.dtype) for x in results]


def aligned(arrays: Sequence[Any], ranks: Sequence[int]) -> list[Any]:
    """Give arrays as many batch dimensions, and the same type under `shard_map` or a mesh.

    JAX's own operators do this, so it knows how to take their gradients back.
    """
    own = [x.ndim - rank for x, rank in zip(arrays, ranks, strict=True)]
    arrays = [
        jax.lax.expand_dims(x, range(max(own) - dims)) for x, dims in zip(arrays, own, strict=True)
    ]
    varying = [jax.typeof(x).mat.varying for x in arrays]
    everywhere = frozenset().union(*varying)
    arrays = [
        x if axes == everywhere else jax.lax.pcast(x, tuple(everywhere - axes), to="varying")
        for x, axes in zip(arrays, varying, strict=True)
    ]
    types = [*map(jax.typeof, arrays)]
    if not any(x.sharding.mesh.explicit_axes for x in types):
        return arrays
    type_of = _typed(types, ranks)
    return [jax.sharding.reshard(x, type_of(x.shape, x.dtype).sharding) for x in arrays]


def with_types(types: Sequence[Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """Let XLA shard a function's steps, as far as its results get these types."""
    varying = types[0].mat.varying

    def varied(*arrays: Any) -> list[Any]:
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            found = function(*arrays)
        lacks = [tuple(varying - jax.typeof(x).mat.varying) for x in found]
        return [*map(functools.partial(jax.lax.pcast, to="varying"), found, lacks)]

    if not (axes := types[0].sharding.mesh.explicit_axes):
        return varied
    sharded = jax.sharding.auto_axes(
        jax.jit(varied), axes=axes, out_sharding=[x.sharding for x in types]
    )
    # `shard_map` could not keep a scalar from within for the backward pass.
    typed: Callable[..., Any] = jax.checkpoint(sharded, prevent_cse=False)
    return typed
