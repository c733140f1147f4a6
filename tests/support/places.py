"""Runs operations on NumPy data, on the host or a GPU, keeping the data's memory layout."""

import functools
from dataclasses import dataclass, is_dataclass

import emulator
import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds
from numpy.testing import assert_array_equal

import batchla
from batchla._backends.simd.backend import INSTRUCTION_SETS
from batchla._runtime.driver import describe_devices

from .results import arrays_of, map_fields, to_host

DTYPES = ("float32", "float64", "complex64", "complex128")
GUARD = 77
# Too large for any team, and a multiple of no panel's width.
OFF_CHIP = 213


@functools.cache
def why_no_gpu():
    """conftest.py asks before it installs the emulator."""
    try:
        describe_devices()
    except RuntimeError as error:
        return str(error)


class Mirror:
    """A GPU copy of the bytes that a NumPy view spans, with the same strides and alignment."""

    def __init__(self, array, device=0):
        low, high = byte_bounds(array) if array.size else (array.ctypes.data,) * 2
        self.memory = np.zeros(high - low + low % 16, np.uint8)
        self.offset, self.array = array.ctypes.data - low + low % 16, array
        self.host_view()[...] = array
        self.buffer = batchla.to_device(self.memory, device)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": array.shape,
            "strides": array.strides,
            "typestr": array.dtype.str,
            "data": (self.buffer.ptr + self.offset, not array.flags.writeable),
        }

    def host_view(self):
        like = self.array
        return np.ndarray(like.shape, like.dtype, self.memory, self.offset, like.strides)

    def __getitem__(self, index):
        part = object.__new__(Mirror)
        part.__dict__.update(self.__dict__, array=self.host_view()[index])
        part.offset = part.array.ctypes.data - self.memory.ctypes.data
        part.__cuda_array_interface__ = self.__cuda_array_interface__ | {
            "shape": part.array.shape,
            "strides": part.array.strides,
            "data": (self.buffer.ptr + part.offset, False),
        }
        return part

    def to_host(self):
        self.memory[:] = self.buffer.to_host()
        return self.host_view().copy()


@dataclass(frozen=True)
class Place:
    gpu: bool
    name: str | None = None
    instructions: str | None = None  # For `simd`, if not the widest. conftest.py switches to them.
    card: str | None = None  # One of the emulator's, in a real GPU's place.
    tiled: bool = False  # conftest.py then takes the teams away, so the tile tier has any size.

    def param(self, *more):
        label = "-".join(map(str, (self.name or ("gpu" if self.gpu else "host"), *more)))
        label += "".join(f"-{x}" for x in (self.instructions, self.card, "tiled" * self.tiled) if x)
        marks = [pytest.mark.emulated if self.card else pytest.mark.gpu] * self.gpu
        marks += [pytest.mark.magma] * (self.name == "magma")
        return pytest.param(self, *more, id=label, marks=marks)

    @property
    def device(self):
        return list(emulator.CARDS).index(self.card) if self.card else 0

    @property
    def torch_device(self):
        return "cuda" if self.gpu else "cpu"

    def put(self, x):
        if is_dataclass(x):
            return map_fields(self.put, x)
        if isinstance(x, tuple):
            return tuple(map(self.put, x))
        return Mirror(np.asarray(x), self.device) if self.gpu else np.asarray(x)

    get = staticmethod(to_host)

    def __call__(self, function, *operands, **options):
        """Call a function or a result's method on copies that are here, and fetch its result."""
        operands = self.put(operands)
        self.reorder_threads()
        # This is freed at once, so that the call's scratch and outputs start as garbage.
        self.put(np.full(2**13, np.nan))
        return to_host(function(*operands, backend=self.name, **options))

    def fused(self, function, *args, **options):
        """Call a fused function with its arrays here. On a GPU it must be one kernel."""
        args = [self.put(x) if isinstance(x, np.ndarray) or is_dataclass(x) else x for x in args]
        self.reorder_threads()
        route = batchla.explain(function, *args, **options)
        assert route.backend == ("native" if self.gpu else "plain"), route.reason
        return to_host(function(*args, **options))

    def reorder_threads(self):
        if self.card:
            emulator.installed.take_next_order()

    def guarded(self, function, *operands, **options):
        """Call with `return_info`, and again into garbage between guards, which must agree."""
        result, info = self(function, *operands, return_info=True, **options)
        padded = [
            self.put(np.full((len(x) + 2, *x.shape[1:]), GUARD, x.dtype)) for x in arrays_of(result)
        ]
        out = tuple(x[1:-1] for x in padded)
        self.reorder_threads()
        function(*self.put(operands), out=out, check=False, backend=self.name, **options)
        for x, expected in zip(map(to_host, padded), arrays_of(result), strict=True):
            assert_array_equal(x[1:-1], expected)
            assert_array_equal(x[[0, -1]], GUARD)
        return result, info

    def positions(self, n):
        """Flat indices of all of a small matrix's elements, or of some all over a large one."""
        if n < (20 if self.card else OFF_CHIP):
            return np.arange(n * n)
        return np.linspace(0, n * n - 1, 38).astype(int)

    def tiers(self, off_chip=False):
        """One size for each kind of kernel."""
        if self.tiled:
            return [35]
        native = [3, 14, 40, OFF_CHIP] if off_chip else [3, 14, 40]
        return {"native": native, "simd": [3, 14]}.get(self.name, [3, 40])


HOST, GPU, EMULATED_GPU = DEFAULT_PLACES = Place(False), Place(True), Place(True, card="emulated")
EMULATED, SMALL_CARD = (Place(True, "native", card=card) for card in emulator.CARDS)
TILED, EMULATED_TILED = (Place(True, "native", card=x, tiled=True) for x in (None, "emulated"))
BACKENDS = (
    Place(True, "native"),
    Place(True, "cublas"),
    Place(True, "cusolver"),
    Place(True, "magma"),
    Place(False, "simd"),
    *(Place(False, "simd", name) for name in INSTRUCTION_SETS[1:]),
    Place(False, "lapack"),
    EMULATED,
    TILED,
    EMULATED_TILED,
)

NATIVE, CUBLAS, CUSOLVER, MAGMA = BACKENDS[:4]


def among(*names):
    return [each for each in BACKENDS if each.name in names]
