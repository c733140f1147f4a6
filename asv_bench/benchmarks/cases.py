"""The input of a benchmark, and the check that its timed call is right."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .libraries import LIBRARIES, OPERATIONS

SOLVES = ("solve", "cho_solve", "trisolve")
# These take a positive definite matrix, whose lower triangle serves as a factor too.
ONE_TRIANGLE = ("cholesky", "cho_solve", "trisolve")
QR_LOOPS, LONGEST_LOOP = ("torch", "cupy"), 4096
SAMPLE = 64
RATIO_LIMIT = 30


def full_batch(device: str, n: int, rows: int | None = None) -> int:
    """A batch count that is well past the device's caches."""
    return min(2**22, 2**26 // (n * (rows or n))) // (1 if device == "gpu" else 32)


@functools.lru_cache(maxsize=2)
def _gaussian(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    real = np.finfo(dtype).dtype
    parts = np.dtype(dtype).itemsize // real.itemsize
    values = np.random.default_rng(0).standard_normal((*shape, parts), real)
    return values.view(dtype)[..., 0]


@functools.lru_cache(maxsize=1)
def _positive(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    a, n = _gaussian(shape, dtype), shape[-1]
    return np.asarray(a + a.mT.conj() + 10 * n * np.eye(n, dtype=dtype))


def _norm(x: NDArray[Any]) -> Any:
    return np.linalg.matrix_norm(x, ord=1)


def _backward_error(operation: str, a: NDArray[Any], b: NDArray[Any], x: list[Any]) -> Any:
    identity = np.eye(a.shape[-1])
    if operation == "cholesky":
        return _norm(x[0] @ x[0].mT.conj() - a) / _norm(a)
    if operation == "qr":
        error = _norm(x[0] @ x[1] - a) / _norm(a)
        return np.maximum(error, _norm(x[0].mT.conj() @ x[0] - identity))
    if operation in SOLVES:
        if operation != "solve":
            a = np.tril(a) if operation == "trisolve" else np.tril(a) @ np.tril(a).mT.conj()
        return _norm(b - a @ x[0]) / (_norm(a) * _norm(x[0]))
    if operation == "inv":
        error = np.minimum(_norm(identity - a @ x[0]), _norm(identity - x[0] @ a))
        return error / (_norm(a) * _norm(x[0]))
    if operation == "slogdet":
        expected = np.linalg.slogdet(a).logabsdet
        return np.abs(x[1] - expected) / (np.linalg.cond(a, 1).real + np.abs(expected))
    # Column sums do not depend on the order of rows, nor so on how a library counts pivots.
    product = (np.tril(x[0], -1) + identity) @ np.triu(x[0])
    return np.abs(product.sum(axis=1) - a.sum(axis=1)).max(axis=1) / _norm(a)


def prepare(
    library: str,
    device: str,
    operation: str,
    dtype: str,
    n: int,
    batch: int,
    rows: int | None = None,
) -> Callable[[], object]:
    """Return a call that waits for its result, having run it once and checked a sample.

    Only "qr" takes `rows`. Raises NotImplementedError if the library cannot run the case here.
    """
    arrays = LIBRARIES[library](device == "gpu")
    function = arrays.functions[OPERATIONS.index(operation)]
    if function is None:
        raise NotImplementedError(f"{library} has no batched {operation}")
    if operation == "qr" and device == "gpu" and library in QR_LOOPS and batch > LONGEST_LOOP:
        raise NotImplementedError(f"{library} forms Q one matrix at a time, which takes minutes")
    a = (_positive if operation in ONE_TRIANGLE else _gaussian)((batch, rows or n, n), dtype)
    b = _gaussian((batch, n, 1), dtype)
    operands = [arrays.put(x) for x in ((a, b) if operation in SOLVES else (a,))]

    result = function(*operands)
    parts = tuple(result)[:2] if operation in ("lu", "slogdet", "qr") else (result,)
    sample = slice(None, None, max(batch // SAMPLE, 1))
    wide = np.result_type(dtype, np.float64)
    x = [arrays.get(part[sample]) for part in parts]
    error = _backward_error(operation, a[sample].astype(wide), b[sample].astype(wide), x)
    if not (error < RATIO_LIMIT * (rows or n) * np.finfo(dtype).eps / 2).all():
        raise ArithmeticError(f"{library}'s {operation} is wrong for {dtype} at n = {n}")
    return lambda: arrays.wait(function(*operands))
