"""Cards, drivers and libraries that are not this machine's."""

import ctypes

import emulator
import numpy as np
import pytest
from batchla._backends.native.backend import backend as native
from numpy.testing import assert_array_equal
from support import consumers
from support.matrices import dominant, gaussian
from support.places import DTYPES, SMALL_CARD
from support.processes import run_python

import batchla
from batchla._core.table import VECTORS
from batchla._runtime import libraries

BLOCK_TIER = 3


@pytest.mark.gpu
def test_a_card_that_nvrtc_does_not_know_gets_ptx(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHLA_CACHE_DIR", str(tmp_path))
    printed = run_python("""
        import numpy as np, batchla
        from batchla._runtime import compiler
        real = compiler.cubin
        compiler.cubin = lambda entry, spec, arch, **more: real(entry, spec, arch + 8, **more)
        print(batchla.det(batchla.to_device(2 * np.eye(20))).to_host())
    """)
    assert printed == f"{2.0**20}\n"
    (entry,) = tmp_path.iterdir()
    assert b".entry batchla_kernel" in entry.read_bytes()


@pytest.mark.emulated
def test_a_card_that_is_too_old():
    printed = run_python(f"""
        import ctypes, batchla
        from batchla import __main__, _runtime
        _runtime.libraries.DRIVER = "{emulator.installed.library._name}"
        ctypes.CDLL(_runtime.libraries.DRIVER).add_card(b"V100", 70, 96 * 1024, 80, True)
        print(batchla.backends()["native"].available)
        try:
            batchla.to_device([1.0])
        except RuntimeError as error:
            print(error)
        __main__.DEMO_COUNT = 100
        __main__.demo()
    """).splitlines()
    too_old = "GPU 0, the V100, is too old: it has compute capability 7.0, and batchla needs 7.5"
    assert printed[:3] == ["False", f"{too_old} or later.", f"Using the CPU. {too_old} or later."]
    assert "times as fast" in printed[-1]


@pytest.mark.parametrize("name", ["nvrtc", "cublas", "cusolver"])
def test_libraries_that_are_too_new_for_the_driver(monkeypatch, name):
    monkeypatch.setattr(libraries, "driver_major", 11)
    with pytest.raises(RuntimeError, match=r"is for CUDA 1[23], but the driver runs only CUDA 11"):
        emulator.real_load_library(name)


@pytest.mark.emulated
def test_a_stream_that_has_only_some_of_the_sms():
    a, b = dominant((270, 270)), gaussian(270)
    expected = SMALL_CARD(batchla.solve_triangular, a, b, lower=True)
    emulator.installed.library.set_usable_sms(SMALL_CARD.device, 2)
    try:
        assert_array_equal(SMALL_CARD(batchla.solve_triangular, a, b, lower=True), expected)
    finally:
        emulator.installed.library.set_usable_sms(SMALL_CARD.device, emulator.CARDS["small"].sms)


def kernels_for(*call):
    found = (tier.kernel_for(*call) for tier in native.tiers if hasattr(tier, "kernel_for"))
    return [spec for _, spec in filter(None, found)]


def fits_on_chip(dtype, n, shared_bytes):
    calls = [("lu_invert", 0, n), ("lu_solve", 0, 1), ("cholesky_solve", 0, 1), ("form_q", 0, n)]
    calls += [("eigh", VECTORS, 0), ("orthogonalize", VECTORS, 0), ("truncated_solve", 0, 1)]
    found = (kernels_for(dtype, name, flags, n, n, rhs, shared_bytes) for name, flags, rhs in calls)
    return all(any(spec["tier"] != BLOCK_TIER for spec in specs) for specs in found)


@pytest.mark.parametrize("kib", [64, 99, 163, 227])
def test_the_sizes_up_to_which_each_card_keeps_the_same_bits(kib):
    same_bits = [
        next((n - 1 for n in range(1, 65) if not fits_on_chip(dtype, n, kib * 1024)), 64)
        for dtype in DTYPES
    ]
    assert same_bits == [64, 64, 64, 59 if kib == 64 else 64]


def test_a_lapack_with_64_bit_integers_is_refused(tmp_path_factory):
    """NumPy's own OpenBLAS has them."""
    source = """
from cpython.pycapsule cimport PyCapsule_New
from batchla._backends.lapack_style.capsules cimport resolve
from types import SimpleNamespace

def resolve_from(size_t ilaver):
    cdef void* functions[4]
    capsules = {"ilaver": PyCapsule_New(<void*>ilaver, NULL, NULL)}
    resolve(functions, SimpleNamespace(__pyx_capi__=capsules), "getrf", "getrf")
"""
    ilaver = ctypes.CDLL(np.linalg._umath_linalg.__file__).scipy_ilaver_64_
    module = consumers.build(tmp_path_factory, "wide", source, preamble="")
    with pytest.raises(RuntimeError, match="has 64-bit integers"):
        module.resolve_from(ctypes.cast(ilaver, ctypes.c_void_p).value)
