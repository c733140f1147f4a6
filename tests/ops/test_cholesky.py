"""Cholesky factors and what follows from them, judged by backward error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_of, each_size, each_tier
from support.matrices import (
    dominant,
    gaussian,
    hermitian,
    only_triangle,
    positive_families,
    right_hand_sides,
)
from support.places import BACKENDS, CUSOLVER, among
from support.ratios import (
    assert_cholesky,
    assert_info,
    assert_inverts,
    assert_nan_where_failed,
    assert_solves,
    widen,
)
from support.results import assert_same, to_host

import batchla
from batchla import CholeskyResult
from batchla._backends.launchers.teams import TRIANGLE_TEAMS

FACTORING = among("native", "cusolver", "magma", "simd", "lapack")
every_size, every_tier = each_size(FACTORING, TRIANGLE_TEAMS), each_tier(FACTORING)


def positive(shape, dtype="float64"):
    return hermitian(dominant(shape, dtype))


@every_size
@pytest.mark.parametrize("upper", [False, True])
def test_cholesky(backend, dtype, n, upper):
    a, expected = positive_families(n, dtype)
    factor, info = backend.guarded(batchla.cholesky, only_triangle(a, not upper), upper=upper)
    assert_info(info, expected)
    assert_nan_where_failed(factor, info)
    assert_cholesky(a[info == 0], factor[info == 0], upper)


@every_size
def test_positive_solve(backend, dtype, n):
    (a, expected), lower = positive_families(n, dtype), n % 2 == 0
    b = right_hand_sides(a, 1)
    x, info = backend.guarded(
        batchla.solve, only_triangle(a, lower), b, assume_a="pos", lower=lower
    )
    assert_info(info, expected)
    assert_nan_where_failed(x, info)
    assert_solves(a[info == 0], x[info == 0], b[info == 0])


@each_size(BACKENDS, TRIANGLE_TEAMS)
def test_cholesky_solve(backend, dtype, n):
    (a, expected), upper = positive_families(n, dtype), n % 2 == 1
    a = a[[code == 0 for code in expected]]
    factor, b = np.linalg.cholesky(a, upper=upper), right_hand_sides(a, 1)
    factor[-1, n // 2, n // 2] = 0
    x, info = backend.guarded(
        batchla.cholesky_solve, only_triangle(factor, not upper), b, upper=upper
    )
    assert_array_equal(info, [0] * (len(a) - 1) + [n // 2 + 1])
    assert_nan_where_failed(x, info)
    assert_solves(a[:-1], x[:-1], b[:-1])


@every_tier
@pytest.mark.parametrize(("dtype", "upper"), [("float32", False), ("complex128", True)])
def test_methods_of_stored_factors(backend, n, dtype, upper):
    a, b = positive((9, 1, n, n), dtype), gaussian((2, n, 70), dtype)
    factors, _ = backend.guarded(batchla.cholesky_factor, a, upper=upper)
    assert factors.upper == upper
    x = backend(CholeskyResult.solve, factors, b)
    assert_solves(a, x, b)
    assert_same(backend(batchla.cholesky_solve, factors, b), x)
    assert_inverts(a, backend(CholeskyResult.inv, factors))
    logdet, eps = backend(CholeskyResult.logdet, factors), np.finfo(dtype).eps
    assert logdet.dtype == eps.dtype
    assert_allclose(logdet, np.linalg.slogdet(widen(a)).logabsdet, rtol=30 * eps)


@every_tier
def test_a_nan_in_each_position_counts_only_in_the_triangle(backend, n):
    places = backend.positions(n)
    clean = positive((len(places), n, n), "complex128")
    a = clean.copy()
    a.reshape(len(a), -1)[range(len(a)), places] = np.nan
    a.imag[:, range(n), range(n)] = np.inf
    read = np.tri(n, dtype=bool).ravel()[places]
    factor, info = backend(batchla.cholesky, a, return_info=True)
    assert_array_equal(info, -read.astype(int))
    assert_nan_where_failed(factor, info)
    assert_same(factor[~read], backend(batchla.cholesky, clean)[~read])


@every_tier
def test_strides_and_working_in_place_give_the_same_bits(backend, n):
    a = positive((37, n, n))
    for upper in False, True:
        expected = backend(batchla.cholesky, a, upper=upper)
        for laid_out in a.mT.copy().mT, np.asfortranarray(a), a.astype(">f8"):
            assert_same(backend(batchla.cholesky, laid_out, upper=upper), expected)
        there = backend.put(a.copy())
        batchla.cholesky(there, upper=upper, out=there, backend=backend.name)
        assert_same(to_host(there), expected)


@each_of("backend", FACTORING)
@pytest.mark.parametrize("count", [65_537, 524_281])
@pytest.mark.not_emulated
def test_batch_counts_around_grid_limits(backend, count):
    a, b = positive((count, 3, 3), "float32"), gaussian((count, 3, 1), "float32")
    assert_cholesky(a, backend(batchla.cholesky, a), upper=False)
    assert_solves(a, backend(batchla.solve, a, b, assume_a="pos"), b)


@pytest.mark.parametrize("n", [70, 140])
@pytest.mark.parametrize("lower", [True, False])
def test_a_repeated_large_matrix(place, n, lower):
    a, b = positive((2, 1, n, n), "complex64"), gaussian((5, n, 1), "complex64")
    assert_solves(
        a, place(batchla.solve, only_triangle(a, lower), b, assume_a="pos", lower=lower), b
    )


@pytest.mark.gpu
def test_few_large_matrices_on_cusolver(dtype):
    a = positive((2, 1030, 1030), dtype)
    a[0, 700, 700] = -1
    factor, info = CUSOLVER(batchla.cholesky, only_triangle(a, True), return_info=True)
    assert_array_equal(info, [701, 0])
    assert_nan_where_failed(factor, info)
    assert_cholesky(a[1:], factor[1:], upper=False)


@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 0)])
def test_empty_input(place, shape):
    a = np.zeros(shape)
    assert_same(place(batchla.cholesky, a), np.linalg.cholesky(a))
    assert_same(place(CholeskyResult.logdet, place(batchla.cholesky_factor, a)), np.zeros(len(a)))


def test_which_calls_raise(place):
    a = positive((5, 3, 3))
    a[1, 0, 0], a[3, 1, 1] = np.nan, -1
    message = r"1 of 5 matrices is not positive definite; .*\[3\], whose .* minor of order 2"
    factors = place(batchla.cholesky_factor, a)
    assert_array_equal(factors.info, [0, -1, 0, 2, 0])
    for call in [
        lambda: place(batchla.cholesky, a),
        lambda: place(batchla.solve, a, a, assume_a="pos"),
        lambda: place(batchla.cholesky_solve, factors, a),
        lambda: place(CholeskyResult.inv, factors),
        lambda: place(CholeskyResult.logdet, factors),
    ]:
        with pytest.raises(batchla.LinAlgError, match=message):
            call()
    assert_array_equal(
        np.isnan(place(CholeskyResult.logdet, factors, check=False)), factors.info != 0
    )


def test_an_earlier_result_is_reused():
    a = positive((5, 3, 3))
    factors = batchla.cholesky_factor(2 * a)
    assert repr(factors) == "CholeskyResult(shape=(5, 3, 3), dtype=float64, device=cpu)"
    assert batchla.cholesky_factor(a, out=factors) is factors
    assert_cholesky(a, factors.factor, upper=False)
    with pytest.raises(ValueError, match="out has upper=False"):
        batchla.cholesky_factor(a, upper=True, out=factors)


@each_tier(among("native", "simd"))
def test_exact_squares_and_subnormal_pivots(backend, dtype, n):
    limits = np.finfo(dtype)
    roots = np.array(
        [*range(1, 200), 2.0 ** (limits.minexp // 2 - 5), 2.0 ** (limits.maxexp // 2 - 1)]
    )
    lower = np.tile(np.eye(n), (len(roots), 1, 1))
    lower[:, 0, 0], lower[:, -1, 0] = roots, 3
    assert_same(backend(batchla.cholesky, (lower @ lower.mT).astype(dtype)), lower.astype(dtype))
