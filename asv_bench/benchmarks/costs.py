"""What a call costs besides its arithmetic: overhead, the first call, and memory."""

import os
import subprocess
import sys
import tempfile

import batchla

from .cases import DEVICES, full_batch, prepare
from .libraries import LIBRARIES

FIRST_CALL = """
import sys, time, numpy as np, batchla
a = np.eye(int(sys.argv[2]), dtype="float32")
on_gpu = sys.argv[1] == "gpu"
a = batchla.to_device(a) if on_gpu else a
start = time.perf_counter()
batchla.inv(a)
print(time.perf_counter() - start)
"""


class Latency:
    params = (tuple(LIBRARIES), DEVICES)
    param_names = ("library", "device")

    def setup(self, library: str, device: str) -> None:
        self.call = prepare(library, device, "solve", "float32", 4, 64)

    def time_small_solve(self, *_: object) -> None:
        self.call()


class FirstCall:
    """A checked `inv` in a new process, with its operand already on the device."""

    params = (DEVICES, ("empty", "filled"), (3, 64))
    param_names = ("device", "kernel cache", "n")
    unit = "seconds"

    def setup(self, device: str, _: str, n: int) -> None:
        prepare("batchla", device, "inv", "float32", n, 1)

    def track_seconds(self, device: str, cache: str, n: int) -> float:
        command = [sys.executable, "-c", FIRST_CALL, device, str(n)]
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"BATCHLA_CACHE_DIR": folder}
            for _ in range(2 if cache == "filled" else 1):
                seconds = subprocess.check_output(command, env=environment)
        return float(seconds)


class _Memory:
    params = (("solve", "qr", "svd", "eigh", "lstsq"), (8, 64, 256))
    param_names = ("operation", "n")
    device: str

    def setup(self, operation: str, n: int) -> None:
        batch = full_batch(self.device, n)
        self.call = prepare("batchla", self.device, operation, "float32", n, batch)


class HostMemory(_Memory):
    device = "cpu"

    def peakmem_process(self, *_: object) -> None:
        self.call()


class GpuMemory(_Memory):
    device, unit = "gpu", "bytes"

    def track_peak(self, *_: object) -> int:
        """Results come from PyTorch's allocator, and scratch from any `DeviceArray`'s pool."""
        import torch
        from cuda.bindings import driver

        sample, of_pool = (
            batchla.to_device([0.0]),
            driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
        )
        pool = driver.cuPointerGetAttribute(of_pool, sample.ptr)[1]
        high = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_USED_MEM_HIGH
        driver.cuMemPoolSetAttribute(pool, high, driver.cuuint64_t(0))
        torch.cuda.reset_peak_memory_stats()
        self.call()
        results = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        return int(results) + int(driver.cuMemPoolGetAttribute(pool, high)[1])
