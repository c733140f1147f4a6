"""The input of a benchmark, and the check that its timed call is right."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import batchla

from .errors import ERRORS
from .libraries import GENERAL, LIBRARIES

DEVICES = ("gpu", "cpu")
REALS = ("float32", "float64")
SOLVES = (
    "solve",
    "lu_solve",
    "pos_solve",
    "cho_solve",
    "trisolve",
    "lstsq",
    "rcond_solve",
    "sym_solve",
)
DIAGONALS = {"tridiagonal": 3, "banded": 5}
# These take a positive definite matrix, whose lower triangle serves as a factor too.
POSITIVE = ("cholesky", "pos_solve", "cho_solve", "trisolve", "invsqrtmh", "logmh")
# These take a matrix near the identity, whose determinant is in range and whose rank is clear.
NEAR_IDENTITY = ("det", "matrix_rank")
TALL_SHAPES = ((500, 6), (2000, 16))

# On a GPU, peers fail at these or take them one at a time, so that a full batch would take minutes.
# The most matrices that they are given, up to LARGEST_JACOBI rows and above.
LARGEST_JACOBI = 32
PEER_BATCHES = {
    "qr": {"torch": (1024, 256), "cupy": (1024, 256)},
    "svd": {"torch": (16384, 8), "cupy": (16384, 8), "jax": (16384, 8)},
    "eigh": {"torch": (16384, 16), "cupy": (16384, 1024), "jax": (16384, 2048)},
    "lstsq": {"jax": (16384, 8)},
}
PEER_BATCHES |= {"polar": PEER_BATCHES["svd"] | {"jax": (16384, 256)}}
PEER_BATCHES |= dict.fromkeys(["invsqrtmh", "eigh_gen"], PEER_BATCHES["eigh"])
PEER_BATCHES |= dict.fromkeys(GENERAL, dict.fromkeys(["torch", "cupy", "jax"], (16, 8)))
# A batch repeats itself after so many elements. A check takes up to so many matrices and elements.
PERIOD, SAMPLE, SAMPLE_ELEMENTS = 2**20, 64, 2**17
RATIO_LIMIT = 30
LARGEST_CHECKED_PEER = 512  # Above it, a check takes far longer than the timing.


def full_batch(device: str, n: int, rows: int | None = None) -> int:
    """A batch count that is well past the device's caches."""
    return min(2**22, 2**26 // (n * (rows or n))) // (1 if device == "gpu" else 32)


def rows_for(operation: str, n: int) -> int:
    return DIAGONALS.get(operation, 2 * n if operation == "lstsq" else n)


def batch_for(library: str, device: str, operation: str, n: int, wanted: int) -> int:
    """The batch count that a library is timed at."""
    limits = PEER_BATCHES.get(operation, {}).get(library) if device == "gpu" else None
    return min(wanted, limits[rows_for(operation, n) > LARGEST_JACOBI]) if limits else wanted


@functools.lru_cache(maxsize=8)
def _gaussian(shape: tuple[int, ...], dtype: str, seed: int = 0) -> NDArray[Any]:
    real: Any = np.finfo(dtype).dtype
    parts = np.dtype(dtype).itemsize // real.itemsize
    values = np.random.default_rng(seed).standard_normal((*shape, parts), real)
    return values.view(dtype)[..., 0]


def _band(count: int, rows: int, n: int, dtype: str) -> list[NDArray[Any]]:
    """It is diagonally dominant, since the peers do not pivot."""
    ab, b = _gaussian((count, rows, n), dtype).copy(), _gaussian((count, n, 1), dtype, 1)
    ab[:, rows // 2] += 16
    ab[:, 0, 0] = ab[:, -1, -1] = 0
    return [ab, b] if rows > 3 else [*ab.swapaxes(0, 1).copy(), b]


@functools.lru_cache(maxsize=1)
def _operands(
    operation: str, count: int, rows: int, n: int, dtype: str, variant: str
) -> list[NDArray[Any]]:
    if operation in DIAGONALS:
        return _band(count, rows, n, dtype)
    a, identity = _gaussian((count, rows, n), dtype), np.eye(n, dtype=dtype)
    if operation == "eigh_gen":
        return [
            a + a.mT.conj(),
            _operands("cholesky", count, rows, n, dtype, variant)[0][::-1].copy(),
        ]
    if operation == "expm":
        a = a / n**0.5
    elif operation == "nearest_rotation":
        a = a.real.copy()
    elif operation in NEAR_IDENTITY:
        a = identity + a / (10 * n)
    elif operation in POSITIVE or operation in ("eigh", "eigvalsh", "sym_solve"):
        a = a + a.mT.conj() + (10 * n if operation in POSITIVE else 0) * identity
    if variant == "singular":
        a = a[..., np.arange(n) % (n - 1)]  # The last column is the first again.
    sides = n if variant == "n sides" or operation == "matmul" else 1
    has_b = operation in SOLVES or operation == "matmul"
    return [a, _gaussian((count, rows, sides), dtype, 1)] if has_b else [a]


def _arrays(operation: str, result: Any) -> tuple[Any, ...]:
    if isinstance(result, batchla.QRResult):
        return (result.factors,)
    if operation == "lstsq":
        return (result[0],)
    return (result,) if hasattr(result, "shape") and operation != "lu" else tuple(result)


def _first_result(function: Callable[..., Any], operands: list[Any]) -> Any:
    """Skip a call that a forced back end does not take, or that this machine lacks it for."""
    try:
        return function(*operands)
    except (RuntimeError, ValueError) as error:
        if "cannot use the back end" in str(error):
            raise NotImplementedError(str(error)) from error
        raise


def prepare(
    library: str,
    device: str,
    operation: str,
    dtype: str,
    n: int,
    batch: int,
    rows: int = 0,
    variant: str = "",
    backend: str | None = None,
) -> Callable[..., object]:
    """Return a call that waits for its result, having run it once and checked a sample.

    With `rows`, the matrices are not square. A `variant` is "transposed", "singular", "n sides" or,
    for batchla, "checked". Raises NotImplementedError if the library cannot run the case here.
    """
    arrays = LIBRARIES[library](device == "gpu")
    if operation not in arrays.functions:
        raise NotImplementedError(f"{library} has no batched {operation}")
    function, rows = arrays.functions[operation], rows or rows_for(operation, n)
    count = min(batch, PERIOD // (rows * n) | 1)
    distinct = _operands(operation, count, rows, n, dtype, variant)
    order = np.arange(batch) % count
    operands = [arrays.put(x)[arrays.put(order)] for x in distinct]
    if variant == "transposed":
        operands[0] = arrays.put(distinct[0].mT.copy())[arrays.put(order)].mT
    if operation == "lu_solve":
        operands[0] = arrays.functions["lu"](operands[0])
    if variant == "checked":
        function = functools.partial(function, check=True)
    if backend:
        function = functools.partial(function, backend=backend)

    arrays.wait(result := _first_result(function, operands))
    if library == "batchla" or n <= LARGEST_CHECKED_PEER:
        stride = max(batch // min(SAMPLE, SAMPLE_ELEMENTS // (rows * n) + 1), 1)
        given = [x[order[::stride]].astype(np.result_type(dtype, np.float64)) for x in distinct]
        sample = [arrays.get(x[::stride]) for x in _arrays(operation, result)]
        limit = RATIO_LIMIT * rows * np.finfo(dtype).eps / 2
        if not (ERRORS[operation](*given, *sample) < limit).all():
            raise ArithmeticError(f"{library}'s {operation} is wrong for {dtype} at n = {n}")
    return arrays.timed(function, *operands)
