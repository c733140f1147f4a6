"""Time forward plus backward beside torch.linalg on a GPU, and print a Markdown table."""

import bisect
import functools
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import torch
from benchmarks.cases import full_batch
from compare import table_head, table_row

import batchla

PEERS: dict[tuple[str, int], Callable[..., Any]] = {
    ("solve", 8): lambda a, b: torch.linalg.solve_ex(a, b)[0],
    ("cholesky", 8): lambda a: torch.linalg.cholesky_ex(a)[0],
    ("qr", 32): torch.linalg.qr,
    ("svd", 3): torch.linalg.svd,
    ("eigh", 3): torch.linalg.eigh,
}
MOST_RUNS, SECONDS = 100, 1


def operands(name: str, n: int, count: int) -> list[Any]:
    a, b = (torch.randn(count, n, k, device="cuda") for k in (n, 1))
    if name in ("cholesky", "eigh"):
        a = a + a.mT + 10 * n * torch.eye(n, device="cuda")
    return [x.requires_grad_() for x in ((a, b) if name == "solve" else (a,))]


def largest_batch(name: str, n: int) -> int:
    """A full batch, or as much of one as PyTorch can run."""

    def fails(count: int) -> bool:
        try:
            PEERS[name, n](*operands(name, n, count))
        except RuntimeError:
            return True
        return False

    full = full_batch("gpu", n)
    return bisect.bisect(range(1, full), False, key=fails) if fails(full) else full


def nanoseconds(function: Callable[..., Any], inputs: list[Any]) -> float:
    """For each matrix, with a gradient for every output and every input."""
    result = function(*inputs)
    grads = [torch.randn_like(x) for x in (result if isinstance(result, tuple) else [result])]

    def step() -> None:
        torch.autograd.grad(function(*inputs), inputs, grads)
        torch.cuda.synchronize()

    step()
    runs = min(int(SECONDS / timeit.timeit(step, number=1)) + 1, MOST_RUNS)
    return statistics.median(timeit.repeat(step, number=1, repeat=runs)) * 1e9 / len(inputs[0])


def main() -> None:
    print(table_head("operation", "n", "batch", "batchla", "torch.linalg", "lead"))
    for (name, n), peer in PEERS.items():
        inputs = operands(name, n, count := largest_batch(name, n))
        theirs = nanoseconds(peer, inputs)
        ours = nanoseconds(functools.partial(getattr(batchla, name), check=False), inputs)
        figures = f"{count:,}", f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.1f}"
        print(table_row(f"`{name}`", n, *figures))


if __name__ == "__main__":
    main()
