"""The time that a batch takes, by library, operation, dtype, tier and back end."""

from collections.abc import Callable

from .cases import DEVICES, REALS, TALL_SHAPES, batch_for, full_batch, prepare
from .libraries import BATCHLA, FUNCTIONS, GENERAL, LIBRARIES, OPERATIONS

DTYPES = (*REALS, "complex64", "complex128")
# A matrix to a lane, to part of a warp, to several warps, and in panels.
TIERS = (3, 16, 96, 256)
BACKENDS = dict.fromkeys(["native", "cublas", "cusolver", "magma"], "gpu")
BACKENDS |= dict.fromkeys(["simd", "lapack"], "cpu")


class _Batch:
    call: Callable[[], object]

    def time_batch(self, *_: object) -> None:
        self.call()


class Operations(_Batch):
    params = (DEVICES, tuple(BATCHLA), DTYPES, TIERS)
    param_names = ("device", "operation", "dtype", "n")

    def setup(self, device: str, operation: str, dtype: str, n: int) -> None:
        self.call = prepare("batchla", device, operation, dtype, n, full_batch(device, n) // 4)


class Backends(_Batch):
    """A small batch, because some vendors' routines take one matrix at a time."""

    params = (tuple(BACKENDS), (*OPERATIONS, "qr_factor"), (8, 32, 256))
    param_names = ("backend", "operation", "n")

    def setup(self, backend: str, operation: str, n: int) -> None:
        device = BACKENDS[backend]
        self.call = prepare("batchla", device, operation, "float64", n, 4096 // n, backend=backend)


class Peers(_Batch):
    # 33 and 129 are just past a change of kernel or route, where a cliff would show.
    params = (
        tuple(LIBRARIES),
        DEVICES,
        (*OPERATIONS, *FUNCTIONS, *GENERAL, "tridiagonal", "matmul"),
        REALS,
        (3, 8, 16, 32, 33, 64, 128, 129),
    )
    param_names = ("library", "device", "operation", "dtype", "n")

    def setup(self, library: str, device: str, operation: str, dtype: str, n: int) -> None:
        batch = batch_for(library, device, operation, n, full_batch(device, n))
        self.call = prepare(library, device, operation, dtype, n, batch)


class TallQR(_Batch):
    params = (tuple(LIBRARIES), DEVICES, REALS, TALL_SHAPES)
    param_names = ("library", "device", "dtype", "shape")

    def setup(self, library: str, device: str, dtype: str, shape: tuple[int, int]) -> None:
        rows, n = shape
        batch = batch_for(library, device, "qr", rows, full_batch(device, n, rows))
        self.call = prepare(library, device, "qr", dtype, n, batch, rows)
