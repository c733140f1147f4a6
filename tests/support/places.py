"""Runs operations on NumPy data, on the host or a GPU, keeping the data's memory layout."""

import contextlib
import functools
import subprocess
import sys
import textwrap
from dataclasses import dataclass, is_dataclass, replace

import emulator
import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds
from numpy.testing import assert_allclose, assert_array_equal

import batchla
from batchla._backends.launchers import factorizations, iterations, slender
from batchla._backends.launchers.teams import (
    EIG_TEAMS,
    EIGH_TEAMS,
    EIGVALS_TEAMS,
    EXPM_DERIVATIVE_TEAMS,
    EXPM_TEAMS,
    FUNCTION_TEAMS,
    LU_TEAMS,
    POLAR_TEAMS,
    QR_TEAMS,
    SVD_TEAMS,
    TRIANGLE_TEAMS,
)
from batchla._backends.simd.backend import INSTRUCTION_SETS
from batchla._runtime.driver import describe_devices
from support.ratios import widen

DTYPES = ("float32", "float64", "complex64", "complex128")
GUARD = 77
# Too large for any team, and a multiple of no panel's width.
OFF_CHIP = 213

# Larger batches of matrices take minutes in the emulator. Its small card leaves the chip sooner.
OF_EIGH = EIGH_TEAMS, FUNCTION_TEAMS
LARGEST_EMULATED, LARGEST_EMULATED_ITERATION, LARGEST_EMULATED_POLYNOMIAL = 70, 50, 25
TILED_TEAMS = LU_TEAMS, TRIANGLE_TEAMS, QR_TEAMS, EIGH_TEAMS
POLYNOMIAL_TEAMS = EXPM_TEAMS, EXPM_DERIVATIVE_TEAMS, POLAR_TEAMS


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


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def array_fields(result):
    return {name: x for name, x in vars(result).items() if not isinstance(x, bool | None)}


def map_fields(function, result):
    return replace(result, **{name: function(x) for name, x in array_fields(result).items()})


def to_host(x):
    if is_dataclass(x):
        return map_fields(to_host, x)
    if isinstance(x, tuple):
        return getattr(type(x), "_make", tuple)(map(to_host, x))
    return x.to_host() if hasattr(x, "to_host") else x


def arrays_of(result):
    """Flatten a result."""
    if is_dataclass(result):
        return list(array_fields(result).values())
    if isinstance(result, tuple):
        return [array for part in result for array in arrays_of(part)]
    return [] if result is None else [result]


def assert_same(result, expected):
    for ours, theirs in zip(arrays_of(result), arrays_of(expected), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@contextlib.contextmanager
def without_teams():
    """Only the smallest eigenproblem keeps its kernel, which has nothing to reduce."""
    eigh = iterations.LAUNCHERS[0]
    others = *factorizations.LAUNCHERS, *slender.LAUNCHERS
    for launcher in others:
        launcher.set_teams(dict.fromkeys(launcher.table, ()))
    eigh.set_teams(dict.fromkeys(eigh.table, ((1, 1, 1, 0, 0),)))
    try:
        yield
    finally:
        for launcher in *others, eigh:
            launcher.set_teams(launcher.table)


def team_sizes(teams, dtype):
    """The smallest and the largest for each shape of team."""
    edges = [largest for largest, *_ in teams[dtype]]
    return sorted({1, 2, 3, *edges, *(edge + 1 for edge in edges[:-1])})


def sample_of_sizes(teams, dtype):
    """Each is a kernel to compile, so the dtypes share the kinds of team out between them."""
    most = (
        LARGEST_EMULATED_ITERATION
        if teams in (*OF_EIGH, SVD_TEAMS, EIG_TEAMS, EIGVALS_TEAMS)
        else LARGEST_EMULATED
    )
    most = LARGEST_EMULATED_POLYNOMIAL if teams in POLYNOMIAL_TEAMS else most
    sizes = [n for n in team_sizes(teams, dtype) if n <= most]
    return sizes[-1 - DTYPES.index(dtype) :: -max(len(sizes) // 2, 4)]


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

    def sizes(self, dtype, teams=LU_TEAMS, vendor_sizes=None):
        """Sizes on both sides of each boundary that the back end has."""
        if self.tiled:
            if teams not in TILED_TEAMS:
                return []
            return [35] if self.card else [2, 7, 16, 33, 64, 65, 100]
        if self.card:
            return sample_of_sizes(teams, dtype)
        if self.name == "native":
            sizes = team_sizes(teams, dtype)
            return [*sizes, sizes[-1] + 1, 260]
        if self.name == "simd":
            return [1, 2, 3, 4, 5, 8, 17, 32] + [11, 16, 24, 25, 67, 128] * (teams in OF_EIGH)
        return vendor_sizes or [1, 2, 3, 8, 16, 17, 32, 33, 65, 129, 260]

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


def each_of_sizes(backends, sizes, dtypes=DTYPES):
    """`sizes(backend, dtype)` lists them."""
    cases = [each.param(x, n) for each in backends for x in dtypes for n in sizes(each, x)]
    return pytest.mark.parametrize(("backend", "dtype", "n"), cases)


def each_size(backends, teams, vendor_sizes=None):
    return each_of_sizes(backends, lambda each, dtype: each.sizes(dtype, teams, vendor_sizes))


def each_polynomial_size(teams, dtypes=DTYPES):
    def sizes(backend, dtype):
        found = backend.sizes(dtype, teams, [1, 2, 3, 17, 65, 97])
        return [n for n in found if n <= 16] + [16] if backend.name == "simd" else found

    return each_of_sizes(POLYNOMIAL, sizes, dtypes)


def each_shape(backends, shapes):
    """Takes the dtypes in turn, because each pair of a shape and a dtype is a kernel to compile."""
    cases = [
        each.param(DTYPES[(i + turn) % 4], m, n)
        for each in backends
        for i, (m, n) in enumerate(shapes)
        for turn in range(1 if each.card else 2 if each.name == "native" else 4)
        if each.name != "simd" or max(m, n) <= 32
    ]
    return pytest.mark.parametrize(("backend", "dtype", "m", "n"), cases)


def each_tier(backends, off_chip=True):
    cases = [each.param(n) for each in backends for n in each.tiers(off_chip)]
    return pytest.mark.parametrize(("backend", "n"), cases)


every_size, every_tier = each_size(BACKENDS, LU_TEAMS), each_tier(BACKENDS)
SPECTRAL = among("native", "cusolver", "simd", "lapack")
spectral_tiers = each_tier(SPECTRAL, off_chip=False)
POLYNOMIAL = GENERAL = [each for each in among("native", "simd", "lapack") if not each.tiled]
polynomial_tiers = each_tier(POLYNOMIAL, off_chip=False)
own_kernels = each_tier(among("native", "simd"))


def assert_qr_matches_the_host(place, a):
    """Element by element, and so with LAPACK's signs."""
    tolerance = 30 * np.finfo(a.dtype).eps
    for function in batchla.qr, batchla.qr_factor:
        found, expected = place.guarded(function, a)[0], HOST(function, widen(a))
        for x, y in zip(arrays_of(found), arrays_of(expected), strict=True):
            assert_allclose(x, y, atol=tolerance * max(np.abs(y).max(), 1))


def resident_bytes():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * 4096


def run_python(code, **options):
    """Run code in a new process, and return what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
