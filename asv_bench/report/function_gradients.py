"""Times the matrix functions' forward plus backward on a GPU, beside the forward pass alone."""

import torch
from benchmarks.cases import full_batch
from benchmarks.libraries import BATCHLA, FUNCTIONS

from .markdown import factor, shown, table
from .studies import SIZES
from .tables import name_of
from .timing import median_seconds


def _cell(name: str, n: int) -> str:
    count = full_batch("gpu", n)
    a = torch.randn(count, n, n, device="cuda") / n**0.5
    positive = (a + a.mT) / 8 + torch.eye(n, device="cuda")
    given = {"invsqrtmh": [positive], "eigh_gen": [a, positive]}.get(name, [a])
    inputs = [x.detach().requires_grad_() for x in given]
    result = BATCHLA[name](*given, check=False)
    grads = [torch.randn_like(x) for x in (result if isinstance(result, tuple) else [result])]

    def forward() -> None:
        BATCHLA[name](*given, check=False)
        torch.cuda.synchronize()

    def both() -> None:
        torch.autograd.grad(BATCHLA[name](*inputs, check=False), inputs, grads)
        torch.cuda.synchronize()

    both()
    alone, together = map(median_seconds, (forward, both))
    return f"{shown(together * 1e9 / count)} ({factor(together / alone)})"


def measured_table() -> str:
    rows = ([n, *(_cell(name, n) for name in FUNCTIONS)] for n in SIZES[:6])
    return table(["n", *map(name_of, FUNCTIONS)], rows)
