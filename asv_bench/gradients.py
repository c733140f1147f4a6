"""Time forward plus backward beside torch.linalg on a GPU, and print a Markdown table."""

import functools
import timeit
from collections.abc import Callable
from typing import Any

import torch
from benchmarks.cases import full_batch

import batchla

PEERS: dict[tuple[str, int], Callable[..., Any]] = {
    ("solve", 8): lambda a, b: torch.linalg.solve_ex(a, b)[0],
    ("cholesky", 8): lambda a: torch.linalg.cholesky_ex(a)[0],
    ("qr", 32): torch.linalg.qr,
    ("svd", 3): torch.linalg.svd,
    ("eigh", 3): torch.linalg.eigh,
}


def nanoseconds(function: Callable[..., Any], name: str, n: int, count: int) -> float:
    """For each matrix, with a gradient for every output and every input."""
    a, b = (torch.randn(count, n, k, device="cuda") for k in (n, 1))
    if name in ("cholesky", "eigh"):
        a = a + a.mT + 10 * n * torch.eye(n, device="cuda")
    inputs = [x.requires_grad_() for x in ((a, b) if name == "solve" else (a,))]
    result = function(*inputs)
    grads = [torch.randn_like(x) for x in (result if isinstance(result, tuple) else [result])]

    def step() -> None:
        torch.autograd.grad(function(*inputs), inputs, grads)
        torch.cuda.synchronize()

    repeats = 1 if timeit.timeit(step, number=1) > 2 else 5
    return min(timeit.repeat(step, number=1, repeat=repeats)) * 1e9 / count


def main() -> None:
    print("| operation | n | batch | batchla | torch.linalg | lead |\n" + "| --- " * 6 + "|")
    for (name, n), peer in PEERS.items():
        count = full_batch("gpu", n)
        while True:
            try:
                theirs = nanoseconds(peer, name, n, count)
                break
            except RuntimeError:
                if (count := count // 2) == 0:
                    raise
        ours = nanoseconds(functools.partial(getattr(batchla, name), check=False), name, n, count)
        print(f"| `{name}` | {n} | {count:,} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
