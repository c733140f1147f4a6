"""Times unedited PyTorch programs on a GPU, with batchla's switch off and on."""

import math
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import gpytorch
import torch
from benchmarks.steps import STEPS, prepare_step

import batchla.torch

from .markdown import factor, shown, table
from .timing import median_seconds

ITEMS, STEPS_IN_A_RUN, TURNS = 2**20, 10, 9


def training(count: int, points: int) -> Callable[[], float]:
    """Return a run of Adam on independent exact Gaussian processes, which gives their loss."""
    torch.manual_seed(0)
    batch = torch.Size([count])
    x = torch.rand(count, points, 2, device="cuda")
    y = torch.sin(6 * x.sum(-1)) + 0.1 * torch.randn_like(x[..., 0])

    class Model(gpytorch.models.ExactGP):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood(batch_shape=batch))
            self.mean = gpytorch.means.ConstantMean(batch_shape=batch)
            rbf = gpytorch.kernels.RBFKernel(batch_shape=batch)
            self.kernel = gpytorch.kernels.ScaleKernel(rbf, batch_shape=batch)

        def forward(self, x: Any) -> Any:
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    model = Model().cuda()
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)

    def run() -> float:
        for _ in range(STEPS_IN_A_RUN):
            optimizer.zero_grad()
            loss = -likelihood(model(x), y).sum()
            loss.backward()
            optimizer.step()
        return float(loss.item()) / count

    return run


def _row(name: str, call: Callable[[], Any], unit: float) -> list[str]:
    """The two take turns, since the host's speed varies."""

    def timed() -> float:
        call()
        return median_seconds(call) * unit

    turns = [(timed(), batchla.torch.enabled()(timed)()) for _ in range(TURNS)]
    off, on = map(statistics.median, zip(*turns, strict=True))
    return [name, shown(off), shown(on), factor(off / on)]


def _final_loss(count: int, points: int) -> float:
    run = training(count, points)
    return [run() for _ in range(3)][-1]


def _rows() -> Iterator[list[str]]:
    for step in STEPS:
        with batchla.torch.enabled():  # This checks the results.
            call = prepare_step("torch", "gpu", step, ITEMS)
        yield _row(f"`{step}`, ns", call, 1e9 / ITEMS)
    for size in (16_384, 64), (4096, 32):
        off, on = _final_loss(*size), batchla.torch.enabled()(_final_loss)(*size)
        if not math.isclose(off, on, abs_tol=1e-5):
            raise ArithmeticError(f"The switch changed a loss from {off} to {on}.")
        name = "{:,} GPs of {} points, ms".format(*size)
        yield _row(name, training(*size), 1e3 / STEPS_IN_A_RUN)


def measured_table() -> str:
    return table(["program", "off", "on", "lead"], _rows())
