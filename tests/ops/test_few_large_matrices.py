"""A few large matrices on a GPU, where blocks share each one, and steps take different routes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.matrices import dominant, gaussian, hermitian
from support.places import CUSOLVER, GPU, NATIVE
from support.ratios import (
    assert_cholesky,
    assert_inverts,
    assert_least_squares,
    assert_nan_where_failed,
    assert_qr,
    assert_shortest_solution,
    assert_solves,
    assert_svd,
    transposed,
)
from support.results import assert_same

import batchla

pytestmark = pytest.mark.gpu

N = 300
CROWD = 140  # So many matrices that each has one block.


def in_a_crowd(function, *operands, **options):
    many = [np.repeat(x[:1], CROWD, axis=0) for x in operands]
    return NATIVE(function, *many, **options)[:1]


@pytest.mark.parametrize(("count", "columns"), [(1, 1), (40, 3), (3, N), (20, N + 1)])
def test_solves_from_factors(dtype, count, columns):
    a, b = gaussian((count, N, N), dtype), gaussian((count, N, columns), dtype, seed=1)
    factors = batchla.lu_factor(a)
    for trans in "NC":
        x = NATIVE(batchla.lu_solve, factors, b, trans=trans)
        assert_solves(transposed(a, trans), x, b)
    factor = np.tril(dominant((count, N, N), dtype))
    assert_solves(factor @ factor.mT.conj(), NATIVE(batchla.cholesky_solve, factor, b), b)


def test_factorizations_with_their_solves(dtype):
    a, b = gaussian((3, N, N), dtype), gaussian((3, N, N), dtype, seed=1)
    assert_inverts(a, NATIVE(batchla.inv, a))
    assert_solves(a, NATIVE(batchla.solve, a, b), b)
    assert_qr(a, *NATIVE(batchla.qr, a))


@pytest.mark.parametrize(("count", "n"), [(1, 65), (1, N), (2, 520)])
def test_cholesky_of_one_matrix_at_a_time(dtype, count, n):
    a = hermitian(dominant((count, n, n), dtype))
    assert_cholesky(a, CUSOLVER(batchla.cholesky, a), upper=False)
    for value, expected in (-1, 41), (0, 41), (np.nan, -1):
        a[-1, 40, 40] = value
        factor, info = CUSOLVER.guarded(batchla.cholesky, a)
        assert info.tolist() == [0] * (count - 1) + [expected]
        assert_nan_where_failed(factor, info)


def test_a_triangle_has_the_same_bits_alone():
    a, b = dominant((1, N, N), "float32"), gaussian((1, N, 1), "float32")
    x = NATIVE(batchla.solve_triangular, a, b, lower=False)
    assert_solves(np.triu(a), x, b)
    assert_array_equal(x, in_a_crowd(batchla.solve_triangular, a, b, lower=False))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_failure_in_any_band_is_reported(dtype):
    a, b = dominant((5, N, N), dtype), gaussian((5, N, 1), dtype)
    a[0, 299, 3] = np.nan
    a[1, 250, 250] = a[1, 70, 70] = 0
    a[2, 40, 40], a[2, 200, 100] = 0, np.inf
    b[3].view("uint8")[...] = 255  # A NaN that looks like a value which has not yet come.
    x, info = NATIVE.guarded(batchla.solve_triangular, a, b, lower=True)
    assert info.tolist() == [-1, 71, -1, 0, 0]
    assert_nan_where_failed(x[:3], info[:3])
    assert np.isnan(x[3]).all()
    assert_solves(np.tril(a[4:]), x[4:], b[4:])


def test_singular_values_have_the_same_bits_alone():
    # Its columns are in order, and so different in size that no step before Jacobi's changes it.
    a = np.triu(gaussian((1, 162, 162), "float32"))
    a *= np.geomspace(1, 1e-4, 162, dtype="float32") / np.abs(a).max(axis=1)
    assert_same(NATIVE(batchla.svdvals, a), in_a_crowd(batchla.svdvals, a))


def test_an_svd_whose_rows_take_two_warps():
    a = gaussian((1, 520, 520), "complex128")
    assert_svd(a, *NATIVE(batchla.svd, a, check=False))


def test_least_squares_near_the_cutoff():
    """Frobenius norms prove neither's rank. Tighter bounds prove only the first's."""
    q = np.linalg.qr(gaussian((2, 2 * N, N)))[0]
    values = np.ones((2, 1, N))
    values[1, 0, -1] = 0.004
    a = (q * values @ np.linalg.qr(gaussian((N, N)))[0]).astype("float32")
    b = gaussian((2, 2 * N, 1), "float32")
    result = GPU(batchla.lstsq, a, b, rcond=0.005, compute_s=False)
    assert result.rank.tolist() == [N, N - 1]
    assert_shortest_solution(a, b, result, 0.005)


def test_steps_on_different_back_ends():
    a, b = gaussian((1, 1024, 1024), "complex128"), gaussian((1, 1024, 1), "complex128")
    route = batchla.explain("inv", GPU.put(a))
    assert route.backend == "cusolver"
    assert "takes its own route" in route.reason
    assert_inverts(a, GPU(batchla.inv, a))
    assert_solves(a, GPU(batchla.solve, a, b), b)
    tall = a[..., :600]
    assert_least_squares(tall, GPU(batchla.lstsq, tall, b, compute_s=False).solution, b)
    a[0, :, 7] = 0
    assert GPU(batchla.solve, a, b, return_info=True)[1] == 8
