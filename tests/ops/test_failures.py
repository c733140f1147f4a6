"""A matrix that fails is reported, and leaves its neighbours alone."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_tier, every_tier, own_kernels
from support.matrices import dominant, gaussian
from support.places import among
from support.ratios import assert_factors, assert_solves
from support.results import arrays_of, to_host

import batchla
from batchla import LUResult


def operations(n, dtype):
    b = np.ones((n, 1), dtype)
    yield batchla.solve, b
    yield from [(batchla.lu_factor,), (batchla.inv,), (batchla.det,), (batchla.slogdet,)]


@every_tier
def test_a_value_that_is_not_finite_in_each_position(backend, dtype, n):
    places = backend.positions(n)[:: 7 if backend.name == "cusolver" and n > 3 else 1]
    clean = gaussian((2 * len(places), n, n), dtype)
    a = clean.copy()
    bad = [np.nan, np.inf, -np.inf] + [complex(1, np.nan)] * (a.dtype.kind == "c")
    a.reshape(len(a), -1)[np.arange(0, len(a), 2), places] = np.resize(bad, len(places))
    for function, *more in operations(n, dtype):
        assert_array_equal(backend(function, a, *more, return_info=True)[1], [-1, 0] * len(places))
        results = arrays_of(backend(function, a, *more))
        for x, expected in zip(results, arrays_of(backend(function, clean, *more)), strict=True):
            assert_array_equal(x[1::2], expected[1::2])
            assert x.dtype == np.int32 or np.isnan(x[::2]).all()
    pivots = backend(batchla.lu_factor, a).pivots
    assert ((pivots >= 0) & (pivots < n)).all()


@every_tier
def test_stored_factors_keep_their_failures(backend, n):
    a = dominant((3, n, n))
    a[0, 1, 2], a[1, :, 1] = np.nan, 0
    factors, b = backend(batchla.lu_factor, a), np.ones((n, 2))
    for given in factors, tuple(factors):
        x, info = backend(batchla.lu_solve, given, b, return_info=True)
        assert_array_equal(info, [-1, 2, 0])
        assert_array_equal(np.isnan(x).all(axis=(1, 2)), [True, True, False])
        with pytest.raises(batchla.LinAlgError, match=r"1 of 3 matrices is singular.*lu\[1\]"):
            backend(batchla.lu_solve, given, b)
    with pytest.raises(batchla.LinAlgError):
        backend(LUResult.inv, factors)
    assert_array_equal(backend(LUResult.det, factors)[:2], [np.nan, 0])
    assert_array_equal(np.array(backend(LUResult.slogdet, factors))[:, 1], [0, -np.inf])
    assert np.isnan(backend(LUResult.unpack, factors)[1][0]).all()


def test_the_error_names_the_first_singular_matrix(backend):
    a = dominant((20, 5, 4, 4))
    a[17, 3, :, 3] = a[19, 0, :, 0] = 0
    a[2, 2, 0, 0] = np.nan
    with pytest.raises(np.linalg.LinAlgError) as caught:
        backend(batchla.solve, a, np.ones(4))
    assert str(caught.value).startswith(
        "solve: 2 of 100 matrices are singular; the first is a[17, 3], whose pivot 4 is exactly "
        "zero.\nPass return_info=True"
    )
    assert_array_equal(caught.value.indices, [[17, 3], [19, 0]])
    assert_array_equal(to_host(caught.value.info)[[17, 19, 2], [3, 0, 2]], [4, 1, -1])
    assert np.isnan(backend(batchla.solve, a, np.ones(4), check=False)[17, 3]).all()


def test_the_error_indexes_a_broadcast_matrix_by_its_own_shape(place):
    a = np.array([[np.eye(3)], [np.ones((3, 3))]])
    with pytest.raises(batchla.LinAlgError, match=r"12 of 24 .* a\[1, 0\],") as caught:
        place(batchla.solve, a, np.ones((4, 1, 3, 3, 1)))
    assert_array_equal(caught.value.indices[0], [0, 1, 0])
    with pytest.raises(batchla.LinAlgError, match="the first is a, whose pivot 2"):
        place(batchla.inv, a[1, 0])


def test_the_error_pickles():
    with pytest.raises(batchla.LinAlgError) as caught:
        batchla.inv(np.zeros((2, 3, 3)))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value)
    assert_array_equal(copy.info, [1, 1])


@every_tier
def test_a_bad_right_hand_side_stays_in_its_column(backend, n):
    a, b = gaussian((5, n, n)), gaussian((5, n, 4))
    expected = backend(batchla.solve, a, b)
    b[1, 0, 1], b[1, -1, 2] = np.nan, np.inf
    x, info = backend(batchla.solve, a, b, return_info=True)
    assert_array_equal(info, 0)
    assert not np.isfinite(x[1, :, 1:3]).any()
    x[1, :, 1:3] = expected[1, :, 1:3]
    assert_array_equal(x, expected)


@every_tier
def test_a_solution_that_overflows_is_infinite(backend, n):
    a, b = np.eye(n, dtype="float32") * np.float32(1e-30), np.zeros(n, "float32")
    b[0] = 1e30
    x, info = backend(batchla.solve, a, b, return_info=True)
    assert (x[0], info) == (np.inf, 0)


@every_tier
def test_a_pivot_that_overflows_gives_no_finite_solution(backend, n):
    a = np.eye(n, dtype="float32")
    a[-2:, -2:] = [[3e38, 3e38], [-3e38, 3e38]]
    b = a[:, -1:] / 4
    assert np.isnan(backend(batchla.solve, a, b)[-1]).all()
    assert np.isnan(backend(LUResult.solve, backend(batchla.lu_factor, a), b)[-1]).all()
    assert np.isnan(backend(batchla.inv, a)[-1]).all()


@every_tier
@pytest.mark.parametrize("index_type", ["int32", "int64", "uint64"])
def test_pivots_out_of_range(backend, n, index_type):
    a, b = gaussian((6, n, n)), gaussian((6, n, 2))
    lu, pivots = backend(batchla.lu_factor, a)
    pivots = pivots.astype("int64")
    far = 2**31 - 1 if index_type == "int32" else 2**32
    pivots[1, 0], pivots[2, -1], pivots[4, 1] = -1, n, far
    factors = lu, pivots.astype(index_type)
    x, info = backend(batchla.lu_solve, factors, b, return_info=True)
    assert_array_equal(info, [0, -2, -2, 0, -2, 0])
    assert np.isnan(x[info != 0]).all()
    assert_solves(a[info == 0], x[info == 0], b[info == 0])
    with pytest.raises(batchla.LinAlgError, match="Pivots count from 0"):
        backend(batchla.lu_solve, factors, b)


@every_tier
def test_pivots_may_point_above_their_row(backend, n):
    pivots, b = np.random.default_rng(0).integers(n, size=n), gaussian((n, 2))
    expected = b.copy()
    for k, pivot in enumerate(pivots):
        expected[[k, pivot]] = expected[[pivot, k]]
    assert_array_equal(backend(batchla.lu_solve, (np.eye(n), pivots), b), expected)
    assert_array_equal(backend(batchla.lu_solve, (np.eye(n), pivots), expected, trans="T"), b)


@every_tier
def test_all_ones_among_regular_matrices(backend, dtype, n):
    a = gaussian((9, n, n), dtype)
    a[::2] = 1
    assert_factors(a, backend(batchla.lu_factor, a))
    assert_array_equal(backend(batchla.det, a)[::2], 0)


@each_tier(among("native", "simd"), off_chip=False)
def test_equal_rows_are_exactly_singular(backend, dtype, n):
    a = gaussian((200, n, n), dtype)
    a[:, -1] = a[:, 0]
    assert (backend(batchla.inv, a, return_info=True)[1] > 0).all()


@own_kernels
@pytest.mark.parametrize("count", [1, 8, 9])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_subnormal_pivot(backend, n, count, dtype):
    a = np.tile(np.eye(n, dtype=dtype), (count, 1, 1))
    a[:, :2, :2] = [[1e-40, 1e-40], [0, 0]]
    assert_array_equal(backend(batchla.det, a), 0)
    a[:, :2, :2] = [[1e-40, 0], [1e-40, 1]]
    assert_array_equal(backend(batchla.lu_factor, a).lu[:, 1, 0], 1)
    assert_array_equal(backend(batchla.det, a), a[:, 0, 0])
    assert_array_equal(backend(batchla.solve, a, a[..., :1])[:, 0], 1)


def test_a_determinant_with_cancellation(backend):
    a = np.float32(30000) + 5 * np.eye(3, dtype="float32")
    assert_allclose(backend(batchla.det, a), 25 * 90005, rtol=2e-3)


@every_tier
def test_a_determinant_that_fits_is_finite_in_any_order(backend, dtype, n):
    big = 2.0 ** (np.finfo(dtype).maxexp - 20)
    diagonal = np.array([big] * (n // 2) + [1 / big] * (n // 2) + [1] * (n % 2))
    diagonal[0] *= 3
    rng = np.random.default_rng(0)
    orders = [diagonal, diagonal[::-1], *(rng.permutation(diagonal) for _ in range(5))]
    a = np.array([np.diag(order) for order in orders], dtype)
    assert_array_equal(backend(batchla.det, a), 3)
    assert_allclose(backend(batchla.slogdet, a).logabsdet, np.log(3), rtol=1e-6)
    assert np.abs(backend(batchla.det, big * np.eye(n, dtype=dtype).astype(dtype))) == np.inf
