"""Every operation, with the library as a parameter."""

from .cases import batch_for, full_batch, prepare
from .libraries import LIBRARIES, OPERATIONS

DEVICES = ("gpu", "cpu")


class Throughput:
    # 33 and 129 are just past a change of kernel or route, where a cliff would show.
    params = (
        tuple(LIBRARIES),
        DEVICES,
        OPERATIONS,
        ("float32", "float64"),
        (3, 8, 16, 32, 33, 64, 128, 129),
    )
    param_names = ("library", "device", "operation", "dtype", "n")

    def setup(self, library: str, device: str, operation: str, dtype: str, n: int) -> None:
        batch = batch_for(library, device, operation, n, full_batch(device, n))
        self.call = prepare(library, device, operation, dtype, n, batch)

    def time_batch(self, *_: object) -> None:
        self.call()


class TallQR:
    params = (tuple(LIBRARIES), DEVICES, ("float32", "float64"), ((500, 6), (2000, 16)))
    param_names = ("library", "device", "dtype", "shape")

    def setup(self, library: str, device: str, dtype: str, shape: tuple[int, int]) -> None:
        rows, n = shape
        batch = batch_for(library, device, "qr", rows, full_batch(device, n, rows))
        self.call = prepare(library, device, "qr", dtype, n, batch, rows)

    def time_batch(self, *_: object) -> None:
        self.call()


class Latency:
    params = (tuple(LIBRARIES), DEVICES)
    param_names = ("library", "device")

    def setup(self, library: str, device: str) -> None:
        self.call = prepare(library, device, "solve", "float32", 4, 64)

    def time_small_solve(self, *_: object) -> None:
        self.call()
