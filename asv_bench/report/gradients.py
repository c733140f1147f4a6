"""Times forward plus backward beside torch.linalg on a GPU."""

import functools
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from benchmarks.cases import batch_for, full_batch

import batchla

from .markdown import SMALLER_BATCH, factor, shown, table
from .timing import median_seconds

linalg = torch.linalg
Function = Callable[..., Any]
SMALL, SIZES = (8, 64), (3, 8, 32)


def _unchecked(name: str, **options: Any) -> Function:
    return functools.partial(getattr(batchla, name), check=False, **options)


@functools.lru_cache(2)
def _pivots(count: int, n: int, first: int) -> Any:
    return torch.arange(first, first + n, dtype=torch.int32, device="cuda").repeat(count, 1)


# batchla's function and PyTorch's, and the columns of any second operand: one, or n.
PAIRS: dict[str, tuple[Function, Function, str]] = {
    "solve": (_unchecked("solve"), lambda a, b: linalg.solve_ex(a, b)[0], "1"),
    "inv": (_unchecked("inv"), lambda a: linalg.inv_ex(a)[0], ""),
    "det": (batchla.det, linalg.det, ""),
    "slogdet": (lambda a: batchla.slogdet(a)[1], lambda a: linalg.slogdet(a)[1], ""),
    "lu_factor": (lambda a: batchla.lu_factor(a).lu, lambda a: linalg.lu_factor_ex(a)[0], ""),
    "lu_solve": (
        lambda a, b: batchla.lu_solve((a, _pivots(*a.shape[:2], 0)), b, check=False),
        lambda a, b: linalg.lu_solve(a, _pivots(*a.shape[:2], 1), b),
        "1",
    ),
    "cholesky": (_unchecked("cholesky"), lambda a: linalg.cholesky_ex(a)[0], ""),
    "cholesky_solve": (_unchecked("cholesky_solve"), lambda a, b: b.cholesky_solve(a), "1"),
    "solve_triangular": (
        _unchecked("solve_triangular", lower=True),
        functools.partial(linalg.solve_triangular, upper=False),
        "1",
    ),
    "lstsq": (
        lambda a, b: batchla.lstsq(a, b, compute_s=False, check=False)[0],
        lambda a, b: linalg.lstsq(a, b)[0],
        "1",
    ),
    **{
        name: (_unchecked(name), getattr(linalg, name), "")
        for name in ("qr", "eigh", "eigvalsh", "svd", "svdvals", "pinv", "cond")
    },
    "matmul": (batchla.matmul, torch.matmul, "n"),
}
# These are limited by another operation's kernel in PyTorch, and get its batch.
LIKE = {"eigvalsh": "eigh", **dict.fromkeys(["svdvals", "pinv", "cond", "lstsq"], "svd")}


def _step(name: str, side: int, n: int, count: int) -> Callable[[], None]:
    """It has a gradient for every output and every input, and has run once."""
    function, columns = PAIRS[name][:2][side], PAIRS[name][2]
    a, b = (torch.randn(count, n, k, device="cuda") for k in (n, n if columns == "n" else 1))
    a = (a + a.mT) / (8 * n**0.5) + torch.eye(n, device="cuda")
    inputs = [x.requires_grad_() for x in ((a, b) if columns else (a,))]
    result = function(*inputs)
    grads = [torch.randn_like(x) for x in (result if isinstance(result, tuple) else [result])]

    def step() -> None:
        torch.autograd.grad(function(*inputs), inputs, grads)
        torch.cuda.synchronize()

    step()
    return step


def _compile_kernels(name: str, n: int) -> None:
    _step(name, 0, n, SMALL[1])


def _cell(ours: float, theirs: float) -> str:
    return f"{shown(ours)} / {shown(theirs)} ({factor(theirs / ours)})"


def _row(name: str) -> list[str]:
    steps = [_step(name, side, *SMALL) for side in (0, 1)]
    rounds = [[median_seconds(step, 0.03) * 1e6 for step in steps] for _ in range(5)]
    cells = [_cell(*map(min, zip(*rounds, strict=True)))]
    for n in SIZES:
        full = full_batch("gpu", n)
        counts = full, batch_for("torch", "gpu", LIKE.get(name, name), n, full)
        times = (median_seconds(_step(name, i, n, k)) * 1e9 / k for i, k in enumerate(counts))
        cells.append(_cell(*times) + SMALLER_BATCH * (counts[1] < full))
    return [f"`{name}`", *cells]


def measured_table() -> str:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name in PAIRS:
            for n in SIZES:
                pool.submit(_compile_kernels, name, n)
    columns = "operation", "64 of 8 x 8, µs", *(f"n = {n}" for n in SIZES)
    return table(columns, map(_row, PAIRS))
