"""A module that was compiled against a release's declarations runs with this batchla."""

import shutil
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from support import consumers
from support.matrices import dominant, gaussian

import batchla

# The .pxd files and the header that release 0.1.0 installed.
RELEASED = Path(__file__).with_name("declarations_1.zip")
SOURCE = """
def solve(const float[:, :, :] a, float[:, :, :] b, int32_t[:] info):
    with nogil:
        cython_api.solve(a, b, info)

def eigh(double complex[:, :, :] a, double[:, :] w, int32_t[:] info):
    cython_api.eigh(a, w, False, info)
    return constants.MagmaLower
"""


def unpack_release(folder):
    """Cython and the compiler look in the module's own folder first."""
    shutil.unpack_archive(RELEASED, folder)
    shutil.copytree(folder / "include", folder, dirs_exist_ok=True)
    (folder / "batchla/__init__.pxd").touch()


def test_a_consumer_of_the_release(tmp_path_factory):
    consumer = consumers.build(tmp_path_factory, "released", SOURCE, prepare=unpack_release)
    a, b = dominant((5, 4, 4), "float32"), gaussian((5, 4, 2), "float32")
    expected, info = batchla.solve(a, b), np.ones(5, "int32")
    consumer.solve(a, b, info)
    assert_array_equal(b, expected)
    assert not info.any()

    a, w = gaussian((5, 4, 4), "complex128"), np.empty((5, 4))
    expected = batchla.eigh(a)
    assert consumer.eigh(a, w, info) == 122
    assert_array_equal(w, expected.eigenvalues)
    assert_array_equal(a, expected.eigenvectors)
