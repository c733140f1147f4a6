"""Replaces the rules by which JAX lowers its primitives, and counts their calls."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax._src.interpreters import mlir
from jax._src.lax import linalg as jaxs

from batchla._frameworks.jax.switch import linalg, product, solve
from batchla._frameworks.jax.switch.gains import Match
from batchla._frameworks.switches import Routed

_DTYPES = "float32", "float64", "complex64", "complex128"
# By name: the primitive, and what finds whether batchla can take a call of it.
_PRIMITIVES: dict[str, tuple[Any, Callable[..., Match | None]]] = {
    **{name: (getattr(jaxs, f"{name}_p"), linalg.match) for name in linalg.REPLACEMENTS},
    "solve": (solve.primitive, solve.match),
    "dot_general": (jax.lax.dot_general_p, product.match),
}

_counts: collections.Counter[tuple[str, bool]] = collections.Counter()


def counts() -> dict[str, Routed]:
    return {name: Routed(_counts[name, True], _counts[name, False]) for name, _ in sorted(_counts)}


def _lower(name: str, on_gpu: bool, own: Any, context: Any, *values: Any, **options: Any) -> Any:
    if name == "dot_general" and not product.is_batched(options):
        return own(context, *values, **options)
    types, match = context.avals_in, None
    is_plain = all(isinstance(n, int) and n > 0 for x in types for n in x.shape)
    if is_plain and all(x.dtype == types[0].dtype and x.dtype.name in _DTYPES for x in types):
        match = _PRIMITIVES[name][1](name, types, options)
    match = match if match and match.gains(name, on_gpu) else None
    _counts[name, match is not None] += 1
    if match is None:
        return own(context, *values, **options)
    return mlir.lower_fun(match.function)(context, *values)


@contextlib.contextmanager
def _replaced(name: str, platform: str) -> Iterator[None]:
    """JAX has no public way to read a rule, or to remove one."""
    primitive, table = _PRIMITIVES[name][0], mlir._platform_specific_lowerings[platform]
    special = table.get(primitive)
    own = (special or mlir._lowerings[primitive]).rule
    rule = functools.partial(_lower, name, platform == "cuda", own)
    mlir.register_lowering(primitive, rule, platform, cacheable=False)
    yield
    mlir._uncacheable_primitives.discard(primitive)
    del table[primitive]
    table.update({primitive: special} if special else {})


def replace_rules() -> contextlib.ExitStack:
    """Closing the result brings JAX's own rules back."""
    _counts.clear()
    jax.clear_caches()
    with contextlib.ExitStack() as stack:
        stack.callback(jax.clear_caches)
        stack.callback(setattr, jaxs, "_solve", solve.jaxs_own)
        jaxs._solve = solve.replacement
        for name, platform in itertools.product(_PRIMITIVES, ("cpu", "cuda")):
            stack.enter_context(_replaced(name, platform))
        return stack.pop_all()
