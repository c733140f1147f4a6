"""A user's own kernel gets from batchla/device.cuh what Python's functions give."""

import shutil
import subprocess
from pathlib import Path

import emulator
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.cases import each_of
from support.manual import snippets
from support.matrices import dominant, gaussian
from support.places import DTYPES, EMULATED, NATIVE
from support.results import arrays_of

import batchla

CONSUMERS = [Path(__file__).with_name(f"device_consumer_{i}.cu") for i in (1, 2)]
EXAMPLE = Path(__file__).parents[2] / "docs/examples/cuda_kernel/normals.cu"
TYPES = dict(zip(DTYPES, ["float", "double", "Complex<float>", "Complex<double>"], strict=True))


def source_for(consumer, dtype):
    return f"#define ELEMENT {TYPES[dtype]}\n{consumer.read_text()}"


def launch(place, source, x, number):
    """Run 64 threads of the source's `batchla_kernel` on a copy of `x`, and return that copy."""
    if place.card:
        x, fault = emulator.installed.launch(source, x, number)
        assert not fault
        return x
    cupy = pytest.importorskip("cupy")
    options = "--std=c++17", f"-I{batchla.get_include()}"
    kernel = cupy.RawKernel(source, "batchla_kernel", options)
    kernel((1,), (64,), (on_gpu := cupy.asarray(x), np.int32(number)))
    return on_gpu.get()


def factorizations(a, b):
    return [a @ b.conj()], [
        (batchla.solve, a, b, {}),
        (batchla.inv, a, {}),
        (batchla.det, a, {}),
        (batchla.cholesky, a, {}),
        (batchla.cholesky_solve, a, b, {}),
        (batchla.solve_triangular, a, b, {"lower": True}),
        (batchla.solve_triangular, a, b, {"lower": False}),
        (batchla.qr, b, {}),
        (batchla.eigh, a, {}),
        (batchla.svd, b.mT, {"full_matrices": False}),
    ]


def functions(a, b):
    return [], [
        (batchla.sqrtmh, a, {}),
        (batchla.logmh, a, {"floor": 0.5}),
        (batchla.expmh, a, {}),
        (batchla.powmh, a, {"p": -0.3}),
        (batchla.expm, a, {}),
        (batchla.polar, b, {}),
        (batchla.nearest_rotation, a.real.mT[:, ::-1], {}),
        (lambda a, b, **options: batchla.eigvalsh(a, b=b, **options), b @ b.mT.conj(), a, {}),
    ]


def expected_items(place, consumer, a, b):
    products, calls = (factorizations, functions)[CONSUMERS.index(consumer)](a, b)
    results = tuple(place(*call, return_info=True, **options) for *call, options in calls)
    parts = [a, b, *products, *arrays_of(results)]
    return np.concatenate([x.reshape(len(a), -1).astype(a.dtype) for x in parts], axis=1)


@pytest.mark.parametrize(
    ("place", "precision"),
    [*(NATIVE.param(x) for x in DTYPES), EMULATED.param("float32"), EMULATED.param("complex128")],
)
@pytest.mark.parametrize("consumer", CONSUMERS, ids=lambda x: x.stem)
def test_each_function(place, precision, consumer):
    a, b = dominant((64, 3, 3), precision), gaussian((64, 3, 2), precision, seed=1)
    a[1], a[2, 1, 1], a[3, 2, 0], b[4, 0, 0] = 0, -1, np.nan, np.nan
    expected = expected_items(place, consumer, a, b)
    items = expected.copy()
    items[:, 15:] = 77
    items = launch(place, source_for(consumer, precision), items, items.shape[1])
    tolerance = 200 * np.finfo(precision).eps
    assert_allclose(items, expected, tolerance, tolerance)


@each_of("place", [NATIVE, EMULATED])
def test_the_kernel_in_the_manual(place):
    (source,) = snippets("device.md", "cuda")
    a, count = dominant((64, 3, 3), "float32"), 50
    x = launch(place, source.replace("closest_orthogonal", "batchla_kernel"), a, count)
    u, _, vh = np.linalg.svd(a[:count].astype("float64"))
    assert_allclose(x, np.concatenate([u @ vh, a[count:]]), atol=20 * np.finfo("float32").eps)


@pytest.mark.parametrize("standard", ["c++17", "c++20"])
def test_nvrtc_compiles_it_with_no_special_option(standard):
    from cuda.core import Program, ProgramOptions

    emulator.real_load_library("nvrtc")
    options = ProgramOptions(arch="sm_75", std=standard, include_path=batchla.get_include())
    for source in *(source_for(x, "complex64") for x in CONSUMERS), EXAMPLE.read_text():
        assert bytes(Program(source, "c++", options).compile("cubin").code).startswith(b"\x7fELF")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="It needs nvcc.")
def test_nvcc_compiles_it_with_no_warning(tmp_path):
    options = "-Werror=all-warnings", "-DELEMENT=double", f"-I{batchla.get_include()}"
    subprocess.run(["nvcc", *options, "-c", *CONSUMERS, EXAMPLE], cwd=tmp_path, check=True)
    assert len([*tmp_path.glob("*.o")]) == 3
