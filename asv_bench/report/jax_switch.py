"""Times JAX's primitives with batchla's switch off and on, over sizes and batch counts.

As `python -m report.jax_switch gpu` or `cpu`, and then any dtypes, it forces batchla to take every
call and prints each time. The limits in batchla/_frameworks/jax/switch/gains.py come from those.
"""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

import batchla.jax
from batchla._frameworks.jax.switch import gains

from .markdown import factor, table
from .switches import Timing, rows
from .timing import least_seconds

SIZES = 3, 8, 24, 64, 128, 256, 1024
COUNTS = 1, 4, 32, 4096
MOST_ELEMENTS = 2**24
SLOW = 0.003  # In seconds. A call that takes JAX longer is not tried on more matrices.
linalg = jax.lax.linalg
_solve = functools.partial(linalg.triangular_solve, left_side=True, lower=True)

# Each takes a square, a positive definite matrix and a column. Its first word is the primitive's.
CALLS: dict[str, Callable[..., Any]] = {
    "lu": lambda a, p, b: linalg.lu(a),
    "solve": lambda a, p, b: jax.numpy.linalg.solve(a, b),
    "cholesky": lambda a, p, b: linalg.cholesky(p),
    "triangular_solve": lambda a, p, b: _solve(p, b),
    "triangular_solve square": lambda a, p, b: _solve(p, a),
    "qr": lambda a, p, b: linalg.qr(a),
    "geqrf": lambda a, p, b: jax.numpy.linalg.qr(a, mode="raw"),
    "householder_product": lambda a, p, b: linalg.householder_product(p, b[..., 0]),
    "ormqr": lambda a, p, b: linalg.ormqr(p, b[..., 0], b),
    "eigh": lambda a, p, b: linalg.eigh(p),
    "svd": lambda a, p, b: linalg.svd(a),
    "eig": lambda a, p, b: jax.numpy.linalg.eig(a),
    "tridiagonal_solve": lambda a, p, b: linalg.tridiagonal_solve(a[:, 0], 9 + a[:, 1], a[:, 2], b),
    "dot_general": lambda a, p, b: jax.numpy.matmul(a, p),
}


def _operands(device: str, dtype: str, n: int, count: int) -> Any:
    a = np.random.default_rng(0).standard_normal((count, n, n), np.float32)
    arrays = a, (a + a.mT) / (8 * n) + np.eye(n, dtype=a.dtype), a[..., :1] / n
    return jax.device_put([x.astype(dtype) for x in arrays], jax.devices(device)[0])


def _run(program: Any, operands: Any) -> None:
    jax.block_until_ready(program(*operands))


def sweep(
    device: str, dtypes: Sequence[str] = ("float32",), sizes: Sequence[int] = SIZES
) -> Iterator[Timing]:
    jax.config.update("jax_enable_x64", True)
    slow: set[tuple[str, str, int]] = set()
    for count in COUNTS:
        kinds = [(x, n) for x in dtypes for n in sizes if count * n * n <= MOST_ELEMENTS]
        operands = {kind: _operands(device, *kind, count) for kind in kinds}
        cases = [(name, x, n) for name, (x, n) in itertools.product(CALLS, kinds)]
        cases = [case for case in cases if case not in slow]
        off = [jax.jit(CALLS[case[0]]).lower(*operands[case[1:]]) for case in cases]
        with batchla.jax.enabled():
            on = [jax.jit(CALLS[case[0]]).lower(*operands[case[1:]]) for case in cases]

        def prepared(lowered: Any, given: Any) -> Callable[[], None]:
            call = functools.partial(_run, lowered.compile(), given)
            call()
            return call

        with ThreadPoolExecutor() as pool:
            calls = [*pool.map(prepared, off + on, [operands[case[1:]] for case in cases] * 2)]
        for i, case in enumerate(cases):
            before, after = least_seconds(calls[i :: len(cases)])
            (name, dtype, n), is_taken = case, "@batchla" in on[i].as_text()
            yield Timing(name, dtype, n, count, before * 1e6, after * 1e6, is_taken)
            slow |= {case} if before > SLOW else set()


def summary(timings: Sequence[Timing]) -> str:
    def worst(own: Sequence[Timing]) -> str:
        return factor(min((x.lead for x in own if x.is_taken), default=1))

    head = ["primitive", "taken", "lead where taken", "least lead"]
    return table(head, rows(timings, gains.ON_GPU, worst))


def measured_table() -> str:
    return summary([*sweep("gpu")])


if __name__ == "__main__":
    gains.ON_GPU = gains.ON_HOST = dict.fromkeys(gains.ON_GPU, ((2048, 1),))
    for timing in sweep(sys.argv[1], sys.argv[2:] or ["float32"]):
        print(*timing, sep=",")
