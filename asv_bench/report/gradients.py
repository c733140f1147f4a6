"""Times forward plus backward beside torch.linalg on a GPU."""

import bisect
import functools
from collections.abc import Callable
from typing import Any

import torch
from benchmarks.cases import full_batch

import batchla

from .markdown import factor, shown, table
from .timing import median_seconds

PEERS: dict[tuple[str, int], Callable[..., Any]] = {
    ("solve", 8): lambda a, b: torch.linalg.solve_ex(a, b)[0],
    ("cholesky", 8): lambda a: torch.linalg.cholesky_ex(a)[0],
    ("qr", 32): torch.linalg.qr,
    ("svd", 3): torch.linalg.svd,
    ("eigh", 3): torch.linalg.eigh,
}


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
    return median_seconds(step, least=1) * 1e9 / len(inputs[0])


def row(name: str, n: int) -> list[object]:
    inputs = operands(name, n, count := largest_batch(name, n))
    theirs = nanoseconds(PEERS[name, n], inputs)
    ours = nanoseconds(functools.partial(getattr(batchla, name), check=False), inputs)
    return [f"`{name}`", n, f"{count:,}", shown(ours), shown(theirs), factor(theirs / ours)]


def measured_table() -> str:
    columns = "operation", "n", "batch", "batchla", "`torch.linalg`", "lead"
    return table(columns, (row(name, n) for name, n in PEERS))
