"""Matrices whose values overflow, lie far below the largest, or try an iteration's limits."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from support.cases import SPECTRAL, each_of, each_tier, spectral_tiers
from support.hostile import hostile
from support.matrices import dominant, gaussian
from support.places import HOST, NATIVE, among
from support.ratios import assert_eigh, assert_singular_values, assert_svd

import batchla

REALS = pytest.mark.parametrize("dtype", ["float32", "float64"])


@spectral_tiers
@REALS
def test_a_singular_value_that_overflows(backend, n, dtype):
    largest, a, b = 0.9 * np.finfo(dtype).max, np.zeros((n, n), dtype), np.zeros(n, dtype)
    a[0, :2] = b[0] = largest
    expected = np.append([0.5, 0.5], np.zeros(n - 2))
    for compute_s in False, True:
        x, _, rank, _ = backend(batchla.lstsq, a, b, compute_s=compute_s)
        assert_allclose(x, expected, rtol=1e-6)
        assert rank == 1
    assert_allclose(backend(batchla.lstsq, a[:2], b[:2]).solution, expected, rtol=1e-6)
    assert_allclose(backend(batchla.pinv, a) @ b, expected, rtol=1e-5)
    full = np.full((n, n), largest)
    assert backend(batchla.matrix_rank, full) == backend(batchla.matrix_rank, full, hermitian=True)
    assert backend(batchla.matrix_rank, full) == 1


@spectral_tiers
@pytest.mark.parametrize("p", [None, 1, "fro"])
def test_the_condition_number_does_not_depend_on_the_scale(backend, n, p):
    a = np.eye(n, dtype="float32") + np.eye(n, k=1, dtype="float32")
    found = backend(batchla.cond, np.array([a, a * 3e38, a * 2.0**-140]), p=p)
    assert_allclose(found, np.linalg.cond(a, p), rtol=1e-4)


@each_tier(among("native", "simd", "lapack"), off_chip=False)
@pytest.mark.parametrize(
    ("dtype", "tiny"), [("float32", 1e-12), ("float32", 1e-30), ("float64", 1e-50)]
)
@pytest.mark.parametrize("hermitian", [False, True])
def test_a_tiny_block_that_the_cutoff_keeps(backend, n, dtype, tiny, hermitian):
    block = np.array([[2.0, 1], [1, 1]] if hermitian else [[1.0, 1], [0, 1]])
    a = scipy.linalg.block_diag(np.eye(n - 2), tiny * block).astype(dtype)
    expected, options = np.linalg.inv(block) / tiny, {"rcond": tiny * 1e-8}
    found = backend(batchla.pinv, a, hermitian=hermitian, **options)
    assert_allclose(found[-2:, -2:], expected, atol=1e-5 / tiny)
    a[-2:, -2:] = tiny
    assert backend(batchla.matrix_rank, a, tol=tiny * 1e-3, hermitian=hermitian) == n - 1
    x = backend(batchla.lstsq, a, a[-1], rcond=tiny * 1e-3).solution
    assert_allclose(x[-2:], 0.5, rtol=1e-5)


@spectral_tiers
def test_the_values_of_a_tiny_block(backend, n):
    a = scipy.linalg.block_diag(np.eye(n - 2), [[1e-12, 1e-12], [0, 1e-12]]).astype("float32")
    error = 1e-5 if backend.name != "cusolver" else 1
    assert_allclose(backend(batchla.svdvals, a)[-2:], [1.618034e-12, 0.618034e-12], rtol=error)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [60, 128, 150, 512])
def test_steeply_graded_matrices_converge(n):
    a, grades = gaussian((n, n)), np.logspace(-24, 0, n)
    both = grades**0.5 * grades[:, None] ** 0.5
    a = np.array([a * grades, a * grades[:, None], a * both, a * both[::-1], a * grades**2.5])
    assert_svd(a, *NATIVE(batchla.svd, a))
    assert_singular_values(a, NATIVE(batchla.lstsq, a, np.ones(n)).singular_values)


@pytest.mark.gpu
def test_a_length_whose_fourth_power_would_overflow():
    n = 7000
    a = np.triu(np.full((n, n), 0.999, "float32"))
    expected = 0.999 / (2 * np.sin((2 * np.arange(n) + 1) * np.pi / (4 * n + 2)))
    assert_allclose(NATIVE(batchla.svdvals, a), expected, rtol=1e-3)


@each_of("backend", SPECTRAL)
def test_a_matrix_on_which_divide_and_conquer_fails(backend):
    a = np.eye(28, dtype="float32") + np.eye(28, k=1, dtype="float32")
    a[14, 14] = a[15, 15] = a[16, 16] = 0
    a[15, 16] = 1e-6
    result = backend(batchla.svd, a[None])
    assert_allclose(result.S[0, 0], 1.98904, rtol=1e-5)
    assert_svd(a[None], *result)


@pytest.mark.parametrize("n", [2, 3, 4])
def test_proportional_rows_are_singular_about_as_often_as_in_numpy(place, dtype, n):
    digits = np.random.default_rng(0).integers(1, 10, (2, 6561, n, 1))
    if n == 2:
        digits = np.indices((9, 9, 9, 9)).reshape(2, 2, -1, 1).swapaxes(1, 2) + 1
    a = digits[0] * digits[1].mT
    missed = np.sum(place(batchla.inv, a.astype(dtype), return_info=True)[1] == 0)
    assert missed <= 2 * max(np.sum(np.linalg.slogdet(a).sign != 0), 519 * (n == 2))
    assert place(batchla.inv, np.array([[1, 3], [3, 9]], dtype), return_info=True)[1] == 2


@pytest.mark.parametrize("n", [8, 32, 100, 600])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_subnormal_pivots_on_every_back_end(backend, dtype, n):
    if n > 32 and backend.name == "simd":
        n = 31
    tiny, a = float(np.finfo(dtype).tiny), dominant((3, n, n), dtype)[:, ::-1] / (4 * n)
    a[0] *= tiny / 2
    a[1, :, 0] *= tiny / 2
    a[2, :, n // 2] *= tiny / 16
    lower = HOST(batchla.lu_factor, a.astype("complex128") * (2.0**100)).lu
    lu = backend(batchla.lu_factor, a).lu
    assert_allclose(np.tril(lu, -1), np.tril(lower, -1), atol=1e-4)


def test_a_matrix_whose_vectors_divide_and_conquer_leaves_oblique():
    a = hostile(0, 18, 100, 100, "float64")[1][9:10]
    assert_eigh(a, *batchla.eigh(a))
