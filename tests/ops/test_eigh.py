"""Hermitian eigenproblems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.cases import SPECTRAL, each_of, each_size, spectral_tiers
from support.matrices import gaussian, hermitian, hermitian_families, only_triangle
from support.places import EMULATED, NATIVE
from support.ratios import assert_eigenvalues, assert_eigh
from support.results import assert_same

import batchla
from batchla._backends.launchers.teams import EIGH_TEAMS


@each_size(SPECTRAL, EIGH_TEAMS)
def test_eigh(backend, dtype, n):
    a = hermitian_families(n, dtype)
    result, info = backend.guarded(batchla.eigh, only_triangle(a, lower=True))
    assert not info.any()
    assert_eigh(a, result.eigenvalues, result.eigenvectors)


@pytest.mark.parametrize(
    ("place", "dtype", "n"), [EMULATED.param("float64", 53), EMULATED.param("complex128", 19)]
)
def test_rows_that_are_longer_than_the_window(place, dtype, n):
    a = hermitian_families(n, dtype)[::5]
    assert_eigh(a, *place(batchla.eigh, a))


@pytest.mark.gpu
@pytest.mark.parametrize("n", [65, 96, 112])
def test_enough_matrices_to_fill_a_gpu(dtype, n):
    a = np.tile(hermitian_families(n, dtype), (8, 1, 1))
    assert_eigh(a, *NATIVE(batchla.eigh, a))


@spectral_tiers
def test_eigvalsh(backend, n, dtype):
    a = hermitian_families(n, dtype)
    w, info = backend.guarded(batchla.eigvalsh, a)
    assert not info.any()
    assert_eigenvalues(a, w)


@spectral_tiers
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("triangle", "LU")
def test_only_one_triangle_and_the_diagonals_real_part_are_read(backend, n, dtype, triangle):
    a = hermitian(gaussian((5, n, n), dtype))
    given = only_triangle(a, lower=triangle == "L")
    if dtype == "complex64":
        given.imag[:, range(n), range(n)] = np.nan
    assert_eigh(a, *backend(batchla.eigh, given, UPLO=triangle))


@spectral_tiers
def test_a_small_block_keeps_its_digits(backend, n):
    a = np.diag(np.arange(1.0, n + 1))
    a[:2, :2] = [[2e-20, 1e-20], [1e-20, 2e-20]]
    if backend.name != "cusolver":
        assert_allclose(backend(batchla.eigvalsh, a)[:2], [1e-20, 3e-20], rtol=1e-3)
    assert_eigh(a, *backend(batchla.eigh, a))


@pytest.mark.parametrize(("count", "n", "dtype"), [(2_100_000, 2, "complex64"), (262_144, 3, "f4")])
@each_of("backend", [each for each in SPECTRAL if each.name != "lapack"])
@pytest.mark.not_emulated
def test_millions_of_tiny_matrices(backend, count, n, dtype):
    a = hermitian(gaussian((count // 8, n, n), dtype))
    w, v = backend(batchla.eigh, np.tile(a, (8, 1, 1)))
    assert_eigh(a, w[-len(a) :], v[-len(a) :])
    assert_allclose(w, np.tile(w[-len(a) :], (8, 1)), atol=1e-5)


def test_vectors_may_overwrite_the_matrix(place):
    for n in 3, 14, 40:
        a = hermitian(gaussian((5, n, n)))
        held, values = place.put((a.copy(), np.empty((5, n))))
        batchla.eigh(held, out=(values, held))
        assert_same(place.get((values, held)), place(batchla.eigh, a))


def test_a_wrong_triangle_is_refused():
    with pytest.raises(ValueError, match="UPLO must be 'L', 'U'"):
        batchla.eigh(np.eye(2), "lower")
