"""Random fused programs agree with their plain selves, in values and in info."""

import numpy as np
import pytest
from emulator import real_cubin
from numpy.testing import assert_allclose, assert_array_equal
from support import programs
from support.cases import each_of
from support.places import DTYPES, EMULATED_GPU, GPU, HOST

import batchla
from batchla._runtime import compiler

CASES = [
    place.param(seed, DTYPES[seed % 4])
    for place, count in [(HOST, 200), (GPU, 320), (EMULATED_GPU, 16)]
    for seed in range(count)
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("place", "seed", "precision"), CASES)
def test_a_random_program(place, seed, precision):
    arguments = programs.arguments(seed, precision)
    expected, expected_info = programs.plain_results(seed, arguments)
    results, info = place.fused(batchla.fuse(programs.program(seed)), *arguments, return_info=True)
    assert_array_equal(info, expected_info, strict=True)
    tolerance = 100 * np.finfo(precision).eps
    for x, plain in zip(results, expected, strict=True):
        assert_allclose(x, plain, tolerance, tolerance, strict=True)


@each_of("place", [EMULATED_GPU])
@pytest.mark.parametrize(("seed", "arch"), [(0, 90), (1, 80), (2, 120), (3, 75)])
def test_nvrtc_compiles_it(place, seed, arch, monkeypatch):
    from cuda.bindings.nvrtc import nvrtcGetSupportedArchs

    images, emulated_cubin = [], compiler.cubin

    def both(entry, source, *rest):
        images.append(real_cubin(entry, source, min(arch, max(nvrtcGetSupportedArchs()[1]))))
        return emulated_cubin(entry, source, *rest)

    monkeypatch.setattr(compiler, "cubin", both)
    place.fused(
        batchla.fuse(programs.program(1000 + seed)),
        *programs.arguments(seed, DTYPES[seed]),
        check=False,
    )
    assert [image[:4] for image in images] == [b"\x7fELF"]
