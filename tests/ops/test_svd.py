"""The singular value decomposition, and condition numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import SPECTRAL, each_shape, each_size, spectral_tiers
from support.matrices import dominant, families, gaussian, hermitian_families, only_triangle
from support.ratios import assert_singular_values, assert_svd
from support.results import assert_same

import batchla
from batchla._backends.launchers.teams import SVD_TEAMS

SHAPES = [(1, 5), (6, 1), (5, 3), (3, 5), (20, 13), (13, 20), (70, 33), (2, 90), (500, 6)]
SHAPES += [(165, 200)]


@each_size(SPECTRAL, SVD_TEAMS, vendor_sizes=[1, 2, 3, 8, 32, 33, 130])
def test_svd(backend, dtype, n):
    a = families(n, n, dtype)[0]
    result, info = backend.guarded(batchla.svd, a)
    assert not info.any()
    assert_svd(a, result.U, result.S, result.Vh)


@each_shape(SPECTRAL, SHAPES)
@pytest.mark.parametrize("full", [False, True])
def test_tall_and_wide(backend, dtype, m, n, full):
    a = families(m, n, dtype)[0]
    result, _ = backend.guarded(batchla.svd, a, full_matrices=full)
    assert [x.shape[1:] for x in result] == [x.shape for x in np.linalg.svd(a[-1], full)]
    assert_svd(a, *result)


@spectral_tiers
def test_values_only(backend, n, dtype):
    a = families(n, n, dtype)[0]
    s, _ = backend.guarded(batchla.svdvals, a)
    assert_singular_values(a, s)
    assert_same(backend(batchla.svd, a, compute_uv=False), s)


@spectral_tiers
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_hermitian(backend, n, dtype):
    a = hermitian_families(n, dtype)
    lower = only_triangle(a, lower=True)
    assert_svd(a, *backend.guarded(batchla.svd, lower, hermitian=True)[0])
    assert_singular_values(a, backend(batchla.svd, lower, compute_uv=False, hermitian=True))


@spectral_tiers
def test_matrices_that_stall_other_iterations(backend, n):
    left, right = np.linalg.qr(gaussian((2, n, n)))[0]
    equal_columns, tiny = gaussian((2, n, n), seed=1)
    equal_columns[:, -1] = equal_columns[:, 0]
    kahan = 0.7 ** np.arange(n)[:, None] * (np.eye(n) - 0.714 * np.triu(np.ones((n, n)), 1))
    hilbert = 1 / (1 + np.add.outer(np.arange(n), np.arange(n)))
    steep = np.geomspace(1, 1e-12, n)
    cases = [left * steep @ right, left * steep, (left * steep[::-1]).T, kahan, kahan.T, hilbert]
    a = np.array([*cases, equal_columns, np.eye(n, k=1), np.tri(n), 1e-36 * tiny], "float32")
    assert_svd(a, *backend(batchla.svd, a))


@pytest.mark.parametrize("n", [3, 14, 40])
def test_a_diagonals_tiny_values_are_exact(place, n):
    values = 2.0 ** -np.linspace(0, 100, n).round().astype("float32")
    assert_array_equal(place(batchla.svdvals, np.diag(values[::-1])), values)


@pytest.mark.parametrize("n", [3, 14, 40])
@pytest.mark.parametrize("which", [0, 2])
def test_vectors_may_overwrite_the_matrix(place, n, which):
    a = gaussian((5, n, n))
    out = place.put((a.copy(), np.empty((5, n)), a.copy()))
    batchla.svd(out[which], out=out)
    assert_same(place.get(out), place(batchla.svd, a))


@spectral_tiers
@pytest.mark.parametrize("p", [None, 2, -2, 1, -1, np.inf, -np.inf, "fro", "nuc"])
def test_cond(backend, n, p):
    a = dominant((6, n, n), "complex128")
    a[1] *= 1e200
    a[2, :, 1], a[3] = 0, 0
    result, info = backend.guarded(batchla.cond, a, p=p)
    a[1] /= 1e200
    regular = [0, 1, 4, 5]
    assert not info.any()
    assert_allclose(result[regular], np.linalg.cond(a[regular], p).real, rtol=1e-11)
    assert result[2] < 1e-14 if p == -2 else result[2] > 1e14
    assert result[3] == np.inf


def test_cond_of_other_shapes(place):
    a = gaussian((4, 5, 3))
    assert_allclose(place(batchla.cond, a), np.linalg.cond(a))
    with pytest.raises(batchla.LinAlgError, match="must be square"):
        place(batchla.cond, a, p=1)
    with pytest.raises(batchla.LinAlgError, match="empty matrix"):
        place(batchla.cond, np.ones((4, 0, 0)))
    with pytest.raises(ValueError, match="p must be None, 2"):
        place(batchla.cond, a, p=3)
