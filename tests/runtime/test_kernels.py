"""Kernels compile with no GPU, and the disk cache can only save time."""

import shutil
import threading

import pytest
from batchla._backends.native.backend import backend as native
from emulator import real_cubin
from support.cases import on_gpus
from support.matrices import gaussian
from support.ratios import assert_svd
from support.teams import without_teams

import batchla
from batchla._backends.launchers import block_lu, many_rhs
from batchla._core.table import (
    COLUMN_PIVOTING,
    CONJUGATE,
    COOPERATIVE,
    DTYPES,
    FACTORED,
    NO_PIVOTING,
    PANEL,
    SPECTRUM,
    TENSOR_CORES,
    TRANSPOSE,
    UPPER,
    VECTORS,
)
from batchla._plans import passes
from batchla._runtime import compiler

ELF = b"\x7fELF"
SHARED_BYTES = {75: 64 * 1024, 80: 163 * 1024, 90: 227 * 1024, 120: 99 * 1024}
LANE, TEAM, BLOCK, TILE, SLENDER, TREE = 1, 2, 3, 5, 6, 7
VARIANTS = [
    ("lu_factor", 0),
    ("lu_factor", NO_PIVOTING),
    ("cholesky_factor", 0),
    ("cholesky_solve", 0),
    ("cholesky_invert", 0),
    ("triangular_solve", UPPER),
    ("lu_solve", 0),
    ("lu_solve", FACTORED | TRANSPOSE | CONJUGATE),
    ("lu_invert", 0),
    ("lu_invert", FACTORED),
    ("det", 0),
    ("slogdet", 0),
    ("form_q", 0),
    ("qr_factor", COLUMN_PIVOTING),
    ("qr_solve", COLUMN_PIVOTING),
    ("apply_q", TRANSPOSE),
    ("eigh", VECTORS),
    ("orthogonalize", VECTORS),
    ("truncated_solve", SPECTRUM),
    ("product", 0),
    ("generalized_eigh", VECTORS),
    ("hermitian_function", 0),
    ("expm", 0),
    ("polar", 0),
    ("eig", VECTORS),
    ("conditioned_solve", 0),
]
TARGETS = pytest.mark.parametrize(
    ("dtype", "arch"), [("float32", 90), ("float64", 80), ("complex64", 120), ("complex128", 75)]
)


@pytest.fixture(autouse=True)
def known_architecture(request):
    from cuda.bindings.nvrtc import nvrtcGetSupportedArchs

    arch = request.getfixturevalue("arch") if "arch" in request.fixturenames else 90
    if arch not in nvrtcGetSupportedArchs()[1]:
        pytest.skip(f"This NVRTC is older than sm_{arch}.")


def kernel_for(dtype, arch, routine, flags, rows, cols, rhs):
    """The first kernel that would take the call, or None."""
    call = dtype, routine, flags, rows, cols, rhs, SHARED_BYTES[arch]
    kernels = (tier.kernel_for(*call) for tier in native.tiers if hasattr(tier, "kernel_for"))
    return next(filter(None, kernels), None)


@TARGETS
@pytest.mark.parametrize("n", [3, 14, 40])
@pytest.mark.parametrize(("routine", "flags"), VARIANTS)
def test_each_family_compiles(dtype, arch, n, routine, flags):
    assert real_cubin(*kernel_for(dtype, arch, routine, flags, n, n, 2), arch).startswith(ELF)


@TARGETS
@pytest.mark.parametrize(
    ("tier", "routine", "flags", "shape"),
    [
        (LANE, "svd", VECTORS, (4, 3, 3)),
        (LANE, "function_derivative", 0, (3, 3, 3)),
        (LANE, "skew_solve", 0, (3, 3, 3)),
        (TEAM, "expm_derivative", 0, (9, 9, 9)),
        (TEAM, "nearest_rotation", 0, (14, 14, 14)),
        (TEAM, "weigh", 0, (14, 14, 14)),
        (LANE, "lstsq", SPECTRUM, (5, 3, 2)),
        (LANE, "shared_solve", 0, (64, 7, 1)),
        (BLOCK, "schur", 0, (300, 300, 0)),
        (BLOCK, "repair_eig", 0, (300, 300, 0)),
        (TEAM, "rcond", 0, (14, 14, 0)),
        (LANE, "tridiagonal_solve", 0, (16, 16, 1)),
        (LANE, "banded_solve", 0, (4, 300, 1)),
        (TREE, "tridiagonal_solve", 0, (9000, 9000, 1)),
        (BLOCK, "banded_solve", 0, (200, 300, 1)),
        (LANE, "pinv", 0, (4, 3, 4)),
        (SLENDER, "shorten", 0, (40, 7, 2)),
        (SLENDER, "scaled_qr", 0, (300, 5, 5)),
        (BLOCK, "product", 0, (200, 200, 200)),
        (BLOCK, "tridiagonalize", 0, (200, 200, 0)),
        (TILE, "tridiagonal_eigh", VECTORS, (90, 90, 90)),
        (BLOCK, "expm", 0, (200, 200, 200)),
        (TEAM, "product", 0, (3, 1000, 3)),
        (TEAM, "lu_factor", PANEL, (200, 7, 0)),
        (TEAM, "qr_factor", PANEL, (200, 7, 0)),
        (BLOCK, "form_q", 0, (9000, 9, 9)),
        (BLOCK, "qr_solve", 0, (9000, 9, 9)),
        (BLOCK, "lu_solve", FACTORED, (300, 300, 3)),
        (BLOCK, "cholesky_solve", FACTORED | COOPERATIVE, (300, 300, 1)),
        (BLOCK, "orthogonalize", VECTORS, (200, 200, 1)),
        (BLOCK, "truncated_solve", FACTORED, (200, 200, 1)),
    ],
)
def test_the_other_kernels_compile(dtype, arch, tier, routine, flags, shape):
    entry, spec = kernel_for(dtype, arch, routine, flags, *shape)
    assert spec["tier"] == tier
    assert real_cubin(entry, spec, arch).startswith(ELF)


@TARGETS
@pytest.mark.parametrize("module", [passes, block_lu, many_rhs], ids=lambda x: x.__name__)
def test_the_steps_of_other_routines_compile(dtype, arch, module):
    images = [real_cubin(*kernel, arch) for kernel in module.kernels_for(DTYPES[dtype])]
    assert {image[: len(ELF)] for image in images} == {ELF}


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_products_on_tensor_cores_compile(dtype):
    kernel = kernel_for(dtype, 90, "polar", TENSOR_CORES, 200, 200, 200)
    assert real_cubin(*kernel, 90).startswith(ELF)


@TARGETS
@pytest.mark.parametrize("routine", ["lu_solve", "cholesky_solve", "form_q"])
def test_the_tile_tier_compiles(dtype, arch, routine):
    with without_teams():
        entry, spec = kernel_for(dtype, arch, routine, TENSOR_CORES * (arch == 90), 99, 99, 1)
    assert spec["tier"] == TILE
    assert real_cubin(entry, spec, arch).startswith(ELF)


def test_panels_of_many_shapes_share_a_kernel():
    spec = kernel_for("float32", 90, "lu_factor", PANEL, 200, 7, 0)[1]
    assert (spec["rows"], spec["cols"]) == (256, 8)


def test_a_matrix_too_large_for_shared_memory_gets_no_kernel():
    assert kernel_for("float64", 90, "lu_invert", 0, 128, 128, 128)[1]["tier"] == TEAM
    assert kernel_for("float64", 75, "lu_invert", 0, 128, 128, 128)[1]["tier"] == TILE
    assert kernel_for("float64", 75, "lu_invert", 0, 512, 512, 512) is None


def test_an_edit_changes_only_its_own_family(tmp_path, monkeypatch):
    shutil.copytree(compiler.INCLUDE, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(compiler, "INCLUDE", tmp_path)
    entries = "lu", "cholesky", "triangular", "qr", "eigh", "svd", "lstsq", "passes"
    entries += "product", "fused"
    digest_of = compiler.digest_of.__wrapped__
    before = {entry: digest_of(entry) for entry in entries}
    with open(tmp_path / "batchla/algorithms/eigh/tridiagonal.cuh", "a") as header:
        header.write("\n")
    assert [entry for entry in entries if digest_of(entry) != before[entry]] == ["eigh"]


@on_gpus
def test_the_kernels_of_one_call_are_compiled_side_by_side(place, monkeypatch):
    """No other test has this shape, so several of its kernels are new."""
    compiled, cubin, a = [], compiler.cubin, gaussian((2, 23, 11), "complex64")

    def recorded(entry, spec, arch):
        compiled.append((repr(spec), threading.get_ident()))
        return cubin(entry, spec, arch)

    monkeypatch.setattr(compiler, "cubin", recorded)
    assert_svd(a, *place(batchla.svd, a, full_matrices=False))
    specs, threads = zip(*compiled, strict=True)
    assert len(specs) == len(set(specs)) > 1
    assert threading.get_ident() not in threads
