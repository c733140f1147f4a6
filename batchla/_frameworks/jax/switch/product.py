"""The `dot_general` that is a batch of small products, by `matmul`."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from batchla._frameworks.jax.switch.gains import Match
from batchla._ops.product import matmul


def is_batched(options: dict[str, Any]) -> bool:
    return bool(options["dimension_numbers"][1][0])


def match(_: str, types: Sequence[Any], options: dict[str, Any]) -> Match | None:
    """XLA itself fuses a real product with a vector into the steps around it."""
    (a, b), (summed, batch) = types, options["dimension_numbers"]
    free = [
        [axis for axis in range(x.ndim) if axis not in (*own, *outer)]
        for x, own, outer in zip(types, summed, batch, strict=True)
    ]
    rows, terms, cols = (
        math.prod(x.shape[axis] for axis in axes)
        for x, axes in ((a, free[0]), (a, summed[0]), (b, free[1]))
    )
    if (
        options["preferred_element_type"] not in (None, a.dtype)
        or not isinstance(options["precision"], tuple | None)  # It names an algorithm.
        or options["out_sharding"] is not None
        or max(map(len, (summed[0], *free))) > 1
        or (min(rows, terms, cols) == 1 and not jnp.iscomplexobj(a))
    ):
        return None
    shape = [a.shape[axis] for axis in batch[0]]

    def product(left: Any, right: Any) -> list[Any]:
        def arranged(x: Any, order: list[int], core: tuple[int, int]) -> Any:
            return jax.lax.transpose(x, order).reshape(*shape, *core)

        x = matmul(
            arranged(left, [*batch[0], *free[0], *summed[0]], (rows, terms)),
            arranged(right, [*batch[1], *summed[1], *free[1]], (terms, cols)),
        )
        return [x.reshape(*shape, *[rows] * len(free[0]), *[cols] * len(free[1]))]

    return Match(product, max(rows, terms, cols), math.prod(shape))
