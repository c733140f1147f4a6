"""Times unedited JAX programs on a GPU, with batchla's switch off and on."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import lineax
import numpy as np
import numpyro.distributions
from benchmarks.steps import STEPS, prepare_step

import batchla.jax

from .markdown import factor, shown, table
from .timing import medians_in_turn

ITEMS, ELEMENTS = 2**20, 2**24


def _solution(solver: Any, a: Any, b: Any) -> Any:
    operator = lineax.MatrixLinearOperator(a, lineax.positive_semidefinite_tag)
    return (lineax.linear_solve(operator, b, solver).value ** 2).sum()


def _log_density(covariance: Any, x: Any) -> Any:
    return numpyro.distributions.MultivariateNormal(0 * x, covariance).log_prob(x)


# Each is a number, from a positive definite matrix and a vector.
PROGRAMS: dict[str, Callable[[Any, Any], Any]] = {
    "Lineax `LU`": functools.partial(_solution, lineax.LU()),
    "Lineax `Cholesky`": functools.partial(_solution, lineax.Cholesky()),
    "Lineax `QR`": functools.partial(_solution, lineax.QR()),
    "NumPyro `MultivariateNormal`": _log_density,
}


def _row(name: str, off: Callable[[], Any], on: Callable[[], Any], count: int) -> list[str]:
    before, after = (x * 1e9 / count for x in medians_in_turn([off, on]))
    return [name, shown(before), shown(after), factor(before / after)]


def _library_row(name: str, n: int) -> list[str]:
    count = ELEMENTS // n**2
    a = jax.random.normal(jax.random.key(0), (count, n, n), "float32")
    arrays = (a + a.mT) / (8 * n) + np.eye(n, dtype="float32"), a[..., 0]

    def prepare() -> Callable[[], Any]:
        function = jax.jit(jax.vmap(jax.value_and_grad(PROGRAMS[name], (0, 1))))
        program = function.lower(*arrays).compile()
        return lambda: jax.block_until_ready(program(*arrays))

    off, on = prepare(), batchla.jax.enabled()(prepare)()
    for x, y in zip(*(jax.tree.leaves(call()) for call in (off, on)), strict=True):
        if not abs(x - y).max() < 1e-5 * abs(x).max():
            raise ArithmeticError(f"The switch changed the results of {name}.")
    return _row(f"{name}, n = {n}", off, on, count)


def _rows() -> Iterator[list[str]]:
    for step in STEPS:
        off, on = (prepare_step(way, "gpu", step, ITEMS) for way in ("jax", "jax switch"))
        yield _row(f"`{step}`", off, on, ITEMS)
    for name in PROGRAMS:
        yield from (_library_row(name, n) for n in (4, 32))


def measured_table() -> str:
    return table(["program", "off", "on", "lead"], _rows())
