"""Times the back ends on a GPU, for `batchla tune`."""

import functools
import itertools
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import batchla
from batchla._dispatch.preferences import GPU_ORDER
from batchla._dispatch.table import DTYPES, OPERATIONS, Table
from batchla._runtime.driver import describe_devices
from batchla._runtime.streams import synchronize

SIZES, COUNTS = [128, 256, 512, 1024, 2048], [1, 4, 16, 64, 256]
# A call past either limit is not run. Its time is worked out from those of its neighbours.
MAX_SECONDS, MAX_BYTES = 0.05, 2**28
# A call is repeated up to this often, while all of them together take less than this.
MAX_RUNS, RUN_SECONDS = 5, 0.003


class Windows:
    """Overlapping squares along a large matrix's diagonal, which make any batch from one upload."""

    def __init__(self, whole: batchla.DeviceArray, count: int, n: int) -> None:
        self.whole, (down, across) = whole, whole.strides
        self.__cuda_array_interface__ = whole.__cuda_array_interface__ | {
            "shape": (count, n, n),
            "strides": (down + across, down, across),
        }


class Bench:
    def __init__(self, device: int, dtype: str, side: int) -> None:
        parts = np.random.default_rng(0).standard_normal((2, side, side), "float32")
        values = (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)
        self.device, self.dtype = device, dtype
        self.general = batchla.to_device(values, device)
        self.positive = batchla.to_device(values + 4 * side * np.eye(side, dtype=dtype), device)

    def call(self, operation: str, n: int, count: int) -> Callable[..., Any]:
        positive = operation in ("cholesky", "solve_triangular")
        a: Any = Windows(self.positive if positive else self.general, count, n)
        b = [batchla.to_device(np.ones(n, self.dtype), self.device)] if "solve" in operation else []
        options = {"lower": True} if operation == "solve_triangular" else {}
        if operation == "lu_solve":
            a = batchla.lu_factor(a)
        return functools.partial(getattr(batchla, operation), a, *b, check=False, **options)

    def seconds(self, call: Callable[..., Any], backend: str) -> float:
        """The first run may compile a kernel, so only a later one counts."""
        times: list[float] = []
        while len(times) < 2 or (len(times) <= MAX_RUNS and sum(times[1:]) < RUN_SECONDS):
            synchronize(self.device, 0)
            start = timeit.default_timer()
            call(backend=backend)
            synchronize(self.device, 0)
            times.append(timeit.default_timer() - start)
        return min(times[1:])

    def grid(self, operation: str, backend: str, sizes: list[int], counts: list[int]) -> Any:
        """Return the seconds at each size and count. Raises ValueError if there is no routine."""
        times = np.zeros((len(sizes), len(counts)))
        for (i, n), (j, count) in itertools.product(enumerate(sizes), enumerate(counts)):
            times[i, j] = predict(times, i, j, sizes, counts)
            nbytes = count * n * n * np.dtype(self.dtype).itemsize
            if times[i, j] < MAX_SECONDS and nbytes <= MAX_BYTES:
                try:
                    times[i, j] = self.seconds(self.call(operation, n, count), backend)
                except ValueError:
                    if i == 0:
                        raise
        return times


def predict(times: Any, i: int, j: int, sizes: list[int], counts: list[int]) -> float:
    """A time grows from its neighbour's as earlier ones did, and no faster than the work."""
    if j:
        most = counts[j] / counts[j - 1]
        growth = [times[i, j - 1] / times[i, j - 2] if j > 1 else 1]
        growth += [times[i - 1, j] / times[i - 1, j - 1]] if i else []
        return float(times[i, j - 1] * np.clip(max(growth), 1, most))
    if i == 0:
        return 0
    most = (sizes[i] / sizes[i - 1]) ** 3
    return float(times[i - 1, 0] * np.clip(times[i - 1, 0] / times[max(i - 2, 0), 0], 2, most))


def measure(
    device: int,
    progress: Callable[[float], None],
    sizes: list[int] = SIZES,
    counts: list[int] = COUNTS,
) -> Table:
    """`progress` is told the fraction that is done."""
    found: dict[str, Any] = {name: {dtype: {} for dtype in DTYPES} for name in OPERATIONS}
    cases = list(itertools.product(OPERATIONS, GPU_ORDER))
    for done, dtype in enumerate(DTYPES):
        bench = Bench(device, dtype, sizes[-1] + counts[-1])
        for step, (operation, backend) in enumerate(cases):
            progress((done + step / len(cases)) / len(DTYPES))
            try:
                times = bench.grid(operation, backend, sizes, counts)
            except ValueError:
                continue
            found[operation][dtype][backend] = np.ceil(1e6 * times).astype(int).tolist()
    progress(1)
    return Table(describe_devices()[device][0], sizes, counts, found)
