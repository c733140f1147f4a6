"""Times batchla's own functions under `jax.jit`, beside the same calls on PyTorch's tensors."""

import functools
from collections.abc import Callable, Iterator

import jax
from benchmarks.cases import full_batch, prepare
from benchmarks.libraries import LIBRARIES
from benchmarks.steps import STEPS, prepare_step

from .markdown import factor, shown, table
from .timing import medians_in_turn

CASES = [(name, n) for name in ("solve", "cholesky", "qr", "svd", "matmul") for n in (3, 32)]
CASES += [("lstsq", 16), ("inv", 256)]
ITEMS, REPEATS = 2**20, 20
Timed = Callable[..., object]


def _microseconds(repeats: int, *calls: Timed) -> dict[Timed, float]:
    """For one of `repeats` runs that are queued before a wait."""
    seconds = medians_in_turn([functools.partial(call, repeats) for call in calls])
    return {call: x * 1e6 / repeats for call, x in zip(calls, seconds, strict=True)}


def _row(name: str, prepare_with: Callable[[str], Timed]) -> list[str]:
    """JAX's own dispatch is measured on a program that adds one to arrays like the results. It is
    what waiting for each call adds to that program's time, or at least its time for one number.
    """
    library = LIBRARIES["jax"](True)
    add = jax.jit(functools.partial(jax.tree.map, lambda x: x + 1))
    jitted, tensors = prepare_with("jitted"), prepare_with("batchla")
    adding, least = library.timed(add, jitted()), library.timed(add, jax.numpy.ones(()))
    for call in jitted, tensors, adding, least:
        call(REPEATS)
    queued = _microseconds(REPEATS, jitted, tensors, adding)
    waited = _microseconds(1, jitted, tensors, adding, least)
    dispatch = max(waited[adding] - queued[adding], waited[least])
    return [
        name,
        *(f"{shown(x[jitted])} / {shown(x[tensors])}" for x in (queued, waited)),
        shown(dispatch),
        factor((waited[jitted] - dispatch) / waited[tensors]),
    ]


def _rows() -> Iterator[list[str]]:
    for name, n, count in [*((*x, full_batch("gpu", x[1])) for x in CASES), ("solve", 4, 64)]:
        case = {"device": "gpu", "operation": name, "dtype": "float32", "n": n, "batch": count}
        yield _row(f"`{name}`, {count:,} of n = {n}", functools.partial(prepare, **case))  # type: ignore[arg-type]
    for step in STEPS:

        def fused(library: str, step: str = step) -> Timed:
            return prepare_step(f"{library} fused", "gpu", step, ITEMS)

        yield _row(f"fused `{step}`", fused)


def measured_table() -> str:
    head = ["call", "back to back", "waited for", "JAX's dispatch", "ratio without it"]
    return table(head, _rows())
