"""Runs the GPU kernels' own source on the CPU, behind the CUDA driver's interface.

`install` gives batchla this folder's library as its driver, and the host's compiler in NVRTC's
place. Everything above those two runs unchanged. A launch fails if it deadlocks, races, or touches
memory that is not its own. docs/testing.md says what the emulator cannot show.
"""

import ctypes
import fcntl
import functools
import hashlib
import itertools
import os
import subprocess
import zlib
from pathlib import Path
from typing import NamedTuple

import batchla
from batchla._runtime import compiler, libraries

real_cubin, real_load_library = compiler.cubin, libraries.load_library

HERE = Path(__file__).parent
ORDERS = "forwards", "backwards", "shuffled"
COMMON = ["c++", "-std=c++20", "-shared", "-fPIC", "-fvisibility=hidden", "-march=native", "-pipe"]
COMMON += ["-ffp-contract=off", f"-I{HERE / 'include'}", f"-I{compiler.INCLUDE.resolve()}"]
KERNEL = ["-O1", "-g1", "-w", "-fno-strict-aliasing", "-fno-exceptions", "-fno-math-errno"]
# -Wp keeps the option from the linker, since accesses.cpp stands for the sanitizer's library.
CHECKED = ["-Wp,-fsanitize=thread", "--param=tsan-distinguish-volatile=1"]
CHECKED += ["--param=tsan-instrument-func-entry-exit=0"]
COUNTED = ["-O0", "--coverage"]


class Card(NamedTuple):
    name: str
    arch: int
    shared_bytes: int
    sms: int
    has_pools: bool = True


# By their ordinals. Few SMs make small batches fill a card.
CARDS = {
    "emulated": Card("Emulated H100", 90, 227 * 1024, 8),
    "small": Card("Emulated small card", 75, 64 * 1024, 3, has_pools=False),
}
installed = None


class Emulator:
    """Keeps what it compiles in `folder`. With `coverage`, kernels count lines, unchecked."""

    def __init__(self, folder, coverage=False):
        self.folder, self.coverage = Path(folder), coverage
        sources = [*HERE.glob("*.?pp"), *(HERE / "include").rglob("*.*")]
        self.digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))

    def build(self, key, arguments, source=None):
        """Return a library's path. Of several processes that need it, only one compiles it."""
        digest = self.digest.copy()
        digest.update(repr((key, arguments, source)).encode())
        path = self.folder / f"{digest.hexdigest()[:24]}.so"
        with open(path.with_suffix(".lock"), "a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_size:
                command = [*COMMON, *arguments, "-o", path]
                done = subprocess.run(command, input=source, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr[:5000]
                lock.write(repr(key))
        return path

    @functools.cached_property
    def library(self):
        prototypes = (compiler.INCLUDE / "batchla/vendor/driver.hpp").read_text()
        library = ctypes.CDLL(self.build(prototypes, ["-O2", *sorted(HERE.glob("*.cpp"))]))
        for card in CARDS.values():
            library.add_card(card.name.encode(), *card[1:])
        return library

    def compile(self, source, key=None, counted=False):
        """Return the image of a source that defines `batchla_kernel`, for the driver to load."""
        source = f'#include "cuda_builtins.hpp"\n{source}\nEMULATOR_ENTRY(batchla_kernel)\n'
        arguments = [
            *KERNEL,
            *(COUNTED if counted else CHECKED),
            "-xc++",
            "-",
            "-xnone",
            self.library._name,
        ]
        return bytes(self.build(key, arguments, source))

    def cubin(self, entry, definition, arch, reuse=True):
        source = compiler.source_of(entry, definition) + "using batchla::gpu::batchla_kernel;"
        return self.compile(source, compiler.digest_of(entry), self.coverage)

    def launch(self, source, x, number, shared_bytes=0, card="emulated"):
        """Run a block of two warps on a copy of `x` and an int. Return that copy, and any fault."""
        driver, memory, image = self.library, batchla.to_device(x), self.compile(source)
        context, module, function = (ctypes.c_void_p() for _ in range(3))
        assert driver.cuModuleLoadData(ctypes.byref(module), image) == 0
        driver.cuModuleGetFunction(ctypes.byref(function), module, b"batchla_kernel")
        values = ctypes.c_void_p(memory.ptr), ctypes.c_int(number)
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), list(CARDS).index(card))
        driver.cuCtxPushCurrent_v2(context)
        shape = 1, 1, 1, 64, 1, 1
        status = driver.cuLaunchKernel(function, *shape, shared_bytes, None, arguments, None)
        driver.cuCtxPopCurrent_v2(None)
        driver.cuGetErrorString(status, ctypes.byref(fault := ctypes.c_char_p()))
        return memory.to_host(), fault.value.decode()

    def load_library(self, name):
        if name == "cublas":
            return self.library._handle
        if name == "nvrtc":
            return real_load_library(name)
        raise RuntimeError(f"The emulator has no {name}.")

    def start_orders(self, seed):
        """A test gets the same orders whichever tests ran before it."""
        self.orders = itertools.count(zlib.crc32(seed.encode()))
        self.take_next_order()

    def take_next_order(self):
        self.library.set_order(next(self.orders) % len(ORDERS))


def install(folder, coverage=False):
    """This must come before batchla's first use of a GPU."""
    global installed
    installed = Emulator(folder, coverage)
    libraries.DRIVER, libraries.load_library = str(installed.library._name), installed.load_library
    compiler.cubin = installed.cubin
