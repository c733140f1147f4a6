"""Times batchla's own functions under `jax.jit`, beside the same calls on PyTorch's tensors."""

import functools
from collections.abc import Callable, Iterator, Sequence

from benchmarks.cases import full_batch, prepare
from benchmarks.steps import STEPS, prepare_step

from .markdown import shown, table
from .timing import medians_in_turn

CASES = [(name, n) for name in ("solve", "cholesky", "qr", "svd", "matmul") for n in (3, 32)]
CASES += [("lstsq", 16), ("inv", 256)]
ITEMS, REPEATS = 2**20, 20
Timed = Callable[..., object]


def _cell(repeats: int, calls: Sequence[Timed]) -> str:
    """In microseconds, for one of `repeats` runs that are queued before a wait."""
    seconds = medians_in_turn([functools.partial(call, repeats) for call in calls])
    return " / ".join(shown(x * 1e6 / repeats) for x in seconds)


def _row(name: str, prepare_with: Callable[[str], Timed]) -> list[str]:
    calls = prepare_with("jitted"), prepare_with("batchla")
    for call in calls:
        call(REPEATS)
    return [name, *(_cell(repeats, calls) for repeats in (REPEATS, 1))]


def _rows() -> Iterator[list[str]]:
    for name, n, count in [*((*x, full_batch("gpu", x[1])) for x in CASES), ("solve", 4, 64)]:
        case = {"device": "gpu", "operation": name, "dtype": "float32", "n": n, "batch": count}
        yield _row(f"`{name}`, {count:,} of n = {n}", functools.partial(prepare, **case))  # type: ignore[arg-type]
    for step in STEPS:

        def fused(library: str, step: str = step) -> Timed:
            return prepare_step(f"{library} fused", "gpu", step, ITEMS)

        yield _row(f"fused `{step}`", fused)


def measured_table() -> str:
    return table(["call", "back to back", "waited for"], _rows())
