"""Kernels compile with no GPU, and the disk cache can only save time."""

import os

import pytest
from emulator import real_cubin
from support.places import run_python

from batchla._backends.launchers import block_jacobi, few_rhs
from batchla._backends.launchers.on_chip import kernel_for
from batchla._backends.native import lu, triangle
from batchla._frontend.signature import (
    COLUMN_PIVOTING,
    CONJUGATE,
    FACTORED,
    GANG,
    HERMITIAN,
    HOUSEHOLDER,
    NO_PIVOTING,
    PANEL,
    POSITIVE,
    ROUTINES,
    SINGULAR,
    SPECTRUM,
    TRANSPOSE,
    TRIANGULAR,
    UPPER,
    VECTORS,
)
from batchla._frontend.view import DTYPES
from batchla._plans.passes import KERNEL_PASSES
from batchla._runtime.launch import pass_kernel

ELF = b"\x7fELF"
SHARED_BYTES = {75: 64 * 1024, 80: 163 * 1024, 90: 227 * 1024, 120: 99 * 1024}
VARIANTS = [
    ("factor", 0),
    ("factor", NO_PIVOTING),
    ("factor", POSITIVE),
    ("solve", POSITIVE),
    ("inv", POSITIVE | FACTORED),
    ("solve", TRIANGULAR | FACTORED | UPPER),
    ("solve", 0),
    ("solve", FACTORED | TRANSPOSE | CONJUGATE),
    ("inv", 0),
    ("inv", FACTORED),
    ("det", 0),
    ("slogdet", 0),
    ("q", HOUSEHOLDER),
    ("factor", HOUSEHOLDER | COLUMN_PIVOTING),
    ("solve", HOUSEHOLDER | FACTORED | COLUMN_PIVOTING),
    ("apply_q", HOUSEHOLDER | TRANSPOSE),
    ("eigh", HERMITIAN | VECTORS),
    ("orthogonalize", SINGULAR | VECTORS),
    ("truncated", SINGULAR | SPECTRUM),
]
TARGETS = pytest.mark.parametrize(
    ("dtype", "arch"), [("float32", 90), ("float64", 80), ("complex64", 120), ("complex128", 75)]
)
SMALL = kernel_for(DTYPES["float32"], ROUTINES["det"], 0, 2, 2, 0, SHARED_BYTES[75])


@TARGETS
@pytest.mark.parametrize("n", [3, 14, 40])
@pytest.mark.parametrize(("routine", "flags"), VARIANTS)
def test_each_family_compiles(dtype, arch, n, routine, flags):
    spec = kernel_for(DTYPES[dtype], ROUTINES[routine], flags, n, n, 2, SHARED_BYTES[arch])
    assert real_cubin(spec, arch).startswith(ELF)


@TARGETS
@pytest.mark.parametrize("routine", ["q", "solve"])
def test_the_block_tier_compiles(dtype, arch, routine):
    flags = HOUSEHOLDER | (FACTORED if routine == "solve" else 0)
    spec = kernel_for(DTYPES[dtype], ROUTINES[routine], flags, 9000, 9, 9, SHARED_BYTES[arch])
    assert spec["rows"] == 0
    assert real_cubin(spec, arch).startswith(ELF)


@TARGETS
def test_the_blocked_tier_compiles(dtype, arch):
    code, shared = DTYPES[dtype], SHARED_BYTES[arch]
    panels = [
        kernel_for(code, ROUTINES["factor"], flags | PANEL, 200, 7, 0, shared)
        for flags in (HOUSEHOLDER, 0)
    ]
    assert [(panel["rows"], panel["cols"]) for panel in panels] == [(256, 8)] * 2
    for spec in [
        *panels,
        triangle.kernel_for(code, 30, True),
        lu.exchange_kernel(code),
        few_rhs.kernel_for(code, FACTORED, 3),
        few_rhs.kernel_for(code, FACTORED | POSITIVE | GANG, 1),
        block_jacobi.kernel_for(code, ROUTINES["orthogonalize"], SINGULAR | VECTORS, 200, shared),
        block_jacobi.kernel_for(code, ROUTINES["truncated"], SINGULAR | FACTORED, 200, shared),
    ]:
        assert real_cubin(spec, arch).startswith(ELF)


@TARGETS
def test_the_lane_svd_compiles(dtype, arch):
    spec = kernel_for(
        DTYPES[dtype], ROUTINES["svd"], SINGULAR | VECTORS, 4, 3, 3, SHARED_BYTES[arch]
    )
    assert spec["lanes"] == 1
    assert real_cubin(spec, arch).startswith(ELF)


@TARGETS
@pytest.mark.parametrize("routine", ["cholesky_gradient", "eigh_gradient"])
def test_the_fused_gradients_compile(dtype, arch, routine):
    flags = SINGULAR | VECTORS
    spec = kernel_for(DTYPES[dtype], ROUTINES[routine], flags, 5, 5, 5, SHARED_BYTES[arch])
    assert real_cubin(spec, arch).startswith(ELF)


@TARGETS
@pytest.mark.parametrize("routine", KERNEL_PASSES)
def test_the_passes_compile(dtype, arch, routine):
    assert real_cubin(pass_kernel(DTYPES[dtype], routine), arch).startswith(ELF)


def test_a_matrix_too_large_for_shared_memory_gets_no_kernel():
    def lanes(arch):
        spec = kernel_for(DTYPES["float64"], ROUTINES["inv"], 0, 128, 128, 128, SHARED_BYTES[arch])
        return spec["lanes"]

    assert (lanes(90), lanes(75)) == (32, 0)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHLA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_later_process_needs_no_compiler(cache):
    size = len(real_cubin(SMALL, 90))
    printed = run_python(f"""
        import sys
        before = set(sys.modules)  # CUDA 12's bindings import their namespace at start-up.
        from batchla._runtime import compiler
        size = len(compiler.cubin({SMALL}, 90))
        print(size, any(name.split(".")[0] == "cuda" for name in set(sys.modules) - before))
    """)
    assert printed.split() == [str(size), "False"]


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[: len(x) // 2], lambda x: x[:-1] + bytes([x[-1] ^ 1])]
)
def test_a_damaged_entry_is_replaced(cache, damage):
    image = real_cubin(SMALL, 90)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert real_cubin(SMALL, 90) == image
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written(cache):
    cache.write_text("A file is in the folder's way, which stops even root.")
    assert real_cubin(SMALL, 90).startswith(ELF)


@pytest.mark.gpu
def test_a_call_survives_a_damaged_cache(cache):
    code = """
        import batchla
        print(batchla.det(batchla.to_device([[2.0, 0], [0, 3]])).to_host())
    """
    assert run_python(code) == "6.0\n"
    for entry in cache.iterdir():
        entry.write_bytes(os.urandom(entry.stat().st_size))
    assert run_python(code) == "6.0\n"
