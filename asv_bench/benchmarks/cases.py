"""The input of a benchmark, and the check that its timed call is right."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .libraries import LIBRARIES, OPERATIONS

SOLVES = ("solve", "cho_solve", "trisolve", "lstsq")
# These take a positive definite matrix, whose lower triangle serves as a factor too.
POSITIVE = ("cholesky", "cho_solve", "trisolve")
SEVERAL_RESULTS = ("lu", "slogdet", "qr", "svd", "eigh", "lstsq")

# On a GPU, peers fail at these or take them one at a time, so that a full batch would take minutes.
# The most matrices that they are given, up to LARGEST_JACOBI rows and above.
LARGEST_JACOBI = 32
PEER_BATCHES = {
    "qr": {"torch": (1024, 256), "cupy": (1024, 256)},
    "svd": {"torch": (16384, 8), "cupy": (16384, 8), "jax": (16384, 8)},
    "eigh": {"torch": (16384, 16), "cupy": (16384, 1024), "jax": (16384, 2048)},
    "lstsq": {"jax": (16384, 8)},
}
SAMPLE = 64
RATIO_LIMIT = 30


def full_batch(device: str, n: int, rows: int | None = None) -> int:
    """A batch count that is well past the device's caches."""
    return min(2**22, 2**26 // (n * (rows or n))) // (1 if device == "gpu" else 32)


def rows_for(operation: str, n: int) -> int:
    return 2 * n if operation == "lstsq" else n


def batch_for(library: str, device: str, operation: str, n: int, wanted: int) -> int:
    """The batch count that a library is timed at."""
    limits = PEER_BATCHES.get(operation, {}).get(library) if device == "gpu" else None
    return min(wanted, limits[rows_for(operation, n) > LARGEST_JACOBI]) if limits else wanted


@functools.lru_cache(maxsize=4)
def _gaussian(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    real = np.finfo(dtype).dtype
    parts = np.dtype(dtype).itemsize // real.itemsize
    values = np.random.default_rng(0).standard_normal((*shape, parts), real)
    return values.view(dtype)[..., 0]


@functools.lru_cache(maxsize=2)
def _hermitian(shape: tuple[int, ...], dtype: str, shift: int) -> NDArray[Any]:
    a = _gaussian(shape, dtype)
    return np.asarray(a + a.mT.conj() + shift * np.eye(shape[-1], dtype=dtype))


def _matrices(operation: str, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    if operation in POSITIVE or operation == "eigh":
        return _hermitian(shape, dtype, 10 * shape[-1] if operation in POSITIVE else 0)
    return _gaussian(shape, dtype)


def _norm(x: NDArray[Any]) -> Any:
    return np.linalg.matrix_norm(x, ord=1)


def _backward_error(operation: str, a: NDArray[Any], b: NDArray[Any], x: list[Any]) -> Any:
    identity = np.eye(a.shape[-1])
    if operation == "cholesky":
        return _norm(x[0] @ x[0].mT.conj() - a) / _norm(a)
    if operation in ("qr", "svd", "eigh"):
        if operation == "eigh":
            x = [x[1], x[0], x[1].mT.conj()]
        product = x[0] @ x[1] if operation == "qr" else x[0] * x[1][:, None] @ x[2]
        return np.maximum(_norm(product - a) / _norm(a), _norm(x[0].mT.conj() @ x[0] - identity))
    if operation == "lstsq":
        error = _norm(a.mT.conj() @ (b - a @ x[0]))
        return error / (_norm(a.mT) * (_norm(a) * _norm(x[0]) + _norm(b)))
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
    rows = rows or rows_for(operation, n)
    a, b = _matrices(operation, (batch, rows, n), dtype), _gaussian((batch, rows, 1), dtype)
    operands = [arrays.put(x) for x in ((a, b) if operation in SOLVES else (a,))]

    result = function(*operands)
    parts = tuple(result) if operation in SEVERAL_RESULTS else (result,)
    sample = slice(None, None, max(batch // SAMPLE, 1))
    wide = np.result_type(dtype, np.float64)
    x = [arrays.get(part[sample]) for part in parts[: 1 if operation == "lstsq" else None]]
    error = _backward_error(operation, a[sample].astype(wide), b[sample].astype(wide), x)
    if not (error < RATIO_LIMIT * rows * np.finfo(dtype).eps / 2).all():
        raise ArithmeticError(f"{library}'s {operation} is wrong for {dtype} at n = {n}")
    return lambda: arrays.wait(function(*operands))
