"""Triangular solves, judged by backward error."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.cases import each_of, each_size, each_tier
from support.matrices import (
    dominant,
    gaussian,
    only_triangle,
    right_hand_sides,
    triangular_families,
)
from support.places import EMULATED, NATIVE, among
from support.ratios import assert_info, assert_nan_where_failed, assert_solves, transposed

import batchla
from batchla._backends.launchers.teams import TRIANGLE_TEAMS

SOLVING = among("native", "cublas", "magma", "simd", "lapack")
every_tier = each_tier(SOLVING)


def triangle(a, lower):
    return np.tril(a) if lower else np.triu(a)


@each_size(SOLVING, TRIANGLE_TEAMS)
def test_solve_triangular(backend, dtype, n):
    (a, expected), lower = triangular_families(n, dtype), n % 2 == 1
    b = right_hand_sides(a, 1)
    x, info = backend.guarded(batchla.solve_triangular, only_triangle(a, lower), b, lower=lower)
    assert_info(info, expected)
    assert_nan_where_failed(x, info)
    assert_solves(triangle(a, lower)[info == 0], x[info == 0], b[info == 0])


@every_tier
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("unit", [True, False])
def test_every_combination_of_options(backend, n, lower, unit):
    a, b = dominant((37, n, n), "complex64") / (2 * n), gaussian((37, n, 3), "complex64")
    given = only_triangle(a, lower, strict=unit)
    if unit:
        a[:, range(n), range(n)] = 1
    for trans in "NTC":
        x = backend(
            batchla.solve_triangular, given, b, lower=lower, trans=trans, unit_diagonal=unit
        )
        assert_solves(transposed(triangle(a, lower), trans), x, b)


@pytest.mark.parametrize("n", [33, 70])
@pytest.mark.parametrize("sides", [1, 4, 5])
def test_either_side_of_few_right_hand_sides_on_the_host(dtype, n, sides):
    a, b = np.tril(dominant((5, n, n), dtype)), gaussian((5, n, sides), dtype)
    a[3, 9, 9], a[4, 9, 9] = np.inf, 0
    x, info = batchla.solve_triangular(a, b, lower=True, return_info=True)
    assert_array_equal(info, [0, 0, 0, -1, 10])
    assert_nan_where_failed(x, info)
    assert_solves(a[:3], x[:3], b[:3])
    batchla.solve_triangular(np.asfortranarray(a), b, lower=True, out=b, check=False)
    assert_array_equal(b, x)


@each_of("backend", [NATIVE, EMULATED])
@pytest.mark.parametrize(("n", "sides", "lower"), [(17, 17, False), (31, 70, True)])
def test_a_side_has_the_same_bits_among_many(backend, dtype, n, sides, lower):
    a, b = dominant((3, n, n), dtype), gaussian((3, n, sides), dtype)
    a[1, 9, 9] = 0
    x, info = backend(batchla.solve_triangular, a, b, lower=lower, return_info=True)
    assert_array_equal(info, [0, 10, 0])
    assert_nan_where_failed(x, info)
    assert_solves(triangle(a[::2], lower), x[::2], b[::2])
    last = backend(batchla.solve_triangular, a, b[..., -1:], lower=lower, check=False)
    assert_array_equal(x[..., -1:], last)


@each_of("backend", [NATIVE, EMULATED])
@pytest.mark.parametrize(("n", "sides"), [(19, 19), (32, 45), (50, 50), (50, 131)])
def test_many_sides_from_each_factorization(backend, dtype, n, sides):
    a, b = gaussian((3, n, n), dtype), gaussian((3, n, sides), dtype, seed=1)
    positive = a @ a.mT.conj() + np.eye(n, dtype=dtype)
    a[1, :, 5] = positive[1, 5, 5] = 0
    factors = backend(batchla.lu_factor, a)
    for matrix, (x, info) in [
        (a, backend(batchla.solve, a, b, return_info=True)),
        (a.mT.conj(), backend(batchla.lu_solve, factors, b, trans="C", return_info=True)),
        (positive, backend(batchla.solve, positive, b, assume_a="pos", return_info=True)),
    ]:
        assert_array_equal(info, [0, 6, 0])
        assert_nan_where_failed(x, info)
        assert_solves(matrix[::2], x[::2], b[::2])


@every_tier
def test_a_nan_in_each_position_counts_only_in_the_triangle(backend, n):
    places = backend.positions(n)
    a = dominant((len(places), n, n))
    a.reshape(len(a), -1)[range(len(a)), places] = np.nan
    x, info = backend(batchla.solve_triangular, a, np.ones(n), lower=True, return_info=True)
    assert_array_equal(info, -np.tri(n).ravel()[places])
    assert_array_equal(np.isnan(x).any(axis=1), info != 0)


@each_of("backend", SOLVING)
@pytest.mark.parametrize(("count", "columns"), [(524_281, 1), (2, 600_000)])
@pytest.mark.not_emulated
def test_many_matrices_or_many_right_hand_sides(backend, count, columns):
    a, b = np.tril(dominant((count, 3, 3), "float32")), gaussian((count, 3, columns), "float32")
    assert_solves(a, backend(batchla.solve_triangular, a, b, lower=True), b)


def test_a_zero_on_the_diagonal_raises(place):
    with pytest.raises(batchla.LinAlgError, match="singular; the first is a, whose pivot 2"):
        place(batchla.solve_triangular, np.diag([1.0, 0, 0]), np.ones(3), lower=False, trans="T")
