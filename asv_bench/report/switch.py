"""Times PyTorch's functions with batchla's switch off and on, over sizes and batch counts.

As `python -m report.switch cuda` or `cpu`, it forces batchla to take every call and prints each
time. The limits in batchla/_frameworks/torch/switch/gains.py come from those.
"""

import functools
import itertools
import math
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

import batchla.torch
from batchla._frameworks.torch.switch import gains

from .markdown import table
from .switches import Timing, rows

SIZES = 2, 4, 8, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 2048
COUNTS = 1, 4, 32, 256, 2048, 2**14
DTYPES = "float32", "float64", "complex64"
MOST_ELEMENTS = 2**26
SLOW = 0.01  # In seconds. A call that takes PyTorch longer is not tried on more matrices.
# Above these sizes, running a call takes longer than compiling its kernels.
LARGEST_PRECOMPILED = {"eigh": 256, "svd": 256, "eig": 64, "eigvals": 64}
linalg = torch.linalg


class Operands:
    def __init__(self, device: str, dtype: str, n: int, count: int) -> None:
        new = functools.partial(torch.randn, dtype=getattr(torch, dtype), device=device)
        self.square, self.column, self.tau = new(count, n, n), new(count, n, 1), new(count, n) / n
        eye = torch.eye(n, device=device)
        self.positive = (self.square + self.square.mH) / (8 * n) + eye
        self.factors = self.positive.mT  # Any well-conditioned matrix serves.
        self.pivots = torch.arange(1, n + 1, dtype=torch.int32, device=device).repeat(count, 1)


# The first word of each is the operation's name.
CALLS: dict[str, Callable[[Operands], Any]] = {
    "lu_factor": lambda x: linalg.lu_factor_ex(x.square),
    "lu_solve": lambda x: linalg.lu_solve(x.factors, x.pivots, x.column),
    "lu_solve square": lambda x: linalg.lu_solve(x.factors, x.pivots, x.square),
    "solve": lambda x: linalg.solve_ex(x.square, x.column),
    "solve square": lambda x: linalg.solve_ex(x.square, x.positive),
    "inv": lambda x: linalg.inv_ex(x.square),
    "det": lambda x: linalg.det(x.square),
    "slogdet": lambda x: linalg.slogdet(x.square),
    "cholesky": lambda x: linalg.cholesky_ex(x.positive),
    "cholesky_solve": lambda x: torch.cholesky_solve(x.column, x.factors),
    "cholesky_solve square": lambda x: torch.cholesky_solve(x.square, x.factors),
    "cholesky_inverse": lambda x: torch.cholesky_inverse(x.factors),
    "solve_triangular": lambda x: linalg.solve_triangular(x.factors, x.column, upper=False),
    "solve_triangular square": lambda x: linalg.solve_triangular(x.factors, x.square, upper=False),
    "triangular_solve": lambda x: torch.ops.aten.triangular_solve(x.column, x.factors, False),
    "qr": lambda x: linalg.qr(x.square),
    "geqrf": lambda x: torch.geqrf(x.square),
    "ormqr": lambda x: torch.ormqr(x.factors, x.tau, x.column),
    "ormqr square": lambda x: torch.ormqr(x.factors, x.tau, x.square),
    "householder_product": lambda x: linalg.householder_product(x.factors, x.tau),
    "lstsq": lambda x: linalg.lstsq(x.positive, x.column),
    "eigh": lambda x: linalg.eigh(x.positive),
    "eigh values": lambda x: linalg.eigvalsh(x.positive),
    "svd": lambda x: linalg.svd(x.square),
    "svd values": lambda x: linalg.svdvals(x.square),
    "eig": lambda x: linalg.eig(x.square),
    "eigvals": lambda x: linalg.eigvals(x.square),
    "matrix_exp": lambda x: linalg.matrix_exp(x.positive),
    "bmm": lambda x: torch.bmm(x.square, x.positive),
    "bmm column": lambda x: torch.bmm(x.square, x.column),
    "bmm outer": lambda x: torch.bmm(x.column, x.column.mT),
    "baddbmm": lambda x: torch.baddbmm(x.positive, x.square, x.square),
}


def _microseconds(name: str, operands: Operands) -> float:
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < 0.002 or (len(times) < 4 and times[-1] < SLOW)):
        start = time.perf_counter()
        CALLS[name](operands)
        if operands.square.is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e6


def _compare(names: Sequence[str], x: Operands, *case: Any) -> list[Timing]:
    off, timings = [_microseconds(name, x) for name in names], []
    with batchla.torch.enabled():
        for name, own in zip(names, off, strict=True):
            before = sum(each.taken for each in batchla.torch.routed().values())
            on = _microseconds(name, x)
            is_taken = sum(each.taken for each in batchla.torch.routed().values()) > before
            timings.append(Timing(name, *case, own, on, is_taken))  # type: ignore[call-arg]
    return timings


def _force() -> None:
    gains.ON_GPU = gains.ON_HOST = dict.fromkeys(gains.ON_GPU, ((SIZES[-1], 1),))
    gains.ON_ONE_THREAD = {}


def _counts(n: int) -> list[int]:
    return [count for count in COUNTS if count * n * n <= MOST_ELEMENTS]


def _compile_kernels(forced: bool, dtype: str, n: int) -> None:
    if forced:
        _force()
    with batchla.torch.enabled():
        for count in _counts(n)[:: 2 if n > 64 else 4]:
            x = Operands("cuda", dtype, n, count)
            for name, call in CALLS.items():
                if n <= LARGEST_PRECOMPILED.get(name.split()[0], n):
                    call(x)


def sweep(
    device: str, forced: bool = False, dtypes: Sequence[str] = DTYPES, sizes: Sequence[int] = SIZES
) -> Iterator[Timing]:
    """A call that seems to lose is timed again, and each side's least time counts."""
    cases = [*itertools.product(dtypes, sizes)]
    if device == "cuda":
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            for case in sorted(cases, key=lambda case: abs(math.log(case[1] / 128))):
                pool.submit(_compile_kernels, forced, *case)
    for dtype, n in cases:
        names = [*CALLS]
        for count in _counts(n):
            x = Operands(device, dtype, n, count)
            timings = {each.call: each for each in _compare(names, x, dtype, n, count)}
            for _ in range(0 if forced else 3):
                losing = [name for name, each in timings.items() if each.excess > 8]
                for again in _compare(losing, x, dtype, n, count) if losing else []:
                    old = timings[again.call]
                    timings[again.call] = old._replace(
                        off=min(old.off, again.off), on=min(old.on, again.on)
                    )
            yield from timings.values()
            names = [name for name in names if timings[name].off < SLOW * 1e6]


def summary(timings: Sequence[Timing]) -> str:
    def worst(own: Sequence[Timing]) -> str:
        return f"{max(0, *(x.excess for x in own)):.0f} µs"

    head = ["operation", "taken", "lead where taken", "worst excess"]
    return table(head, rows(timings, gains.ON_GPU, worst))


def measured_table() -> str:
    return summary([*sweep("cuda")])


if __name__ == "__main__":
    _force()
    for timing in sweep(sys.argv[1], forced=True):
        print(*timing, sep=",")
