"""Tall matrices with few columns on a GPU, whose rows lie in the registers of a team."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_of
from support.matrices import extreme_scales, families, gaussian, right_hand_sides
from support.places import DTYPES, EMULATED, NATIVE
from support.ratios import (
    assert_nan_where_failed,
    assert_pseudoinverse,
    assert_qr,
    assert_qr_matches_the_host,
    assert_shortest_solution,
    widen,
)
from support.results import arrays_of, assert_same

import batchla

# From part of a warp to the largest team. Some have more columns than lanes, or fill every thread.
SHAPES = [(37, 7), (64, 7), (203, 1), (200, 9), (50, 16), (530, 3), (1000, 10), (2048, 4)]
each_slender_shape = pytest.mark.parametrize(
    ("place", "dtype", "shape"),
    [NATIVE.param(DTYPES[(i + turn) % 4], x) for i, x in enumerate(SHAPES) for turn in (0, 3)]
    + [EMULATED.param("complex64", (37, 7)), EMULATED.param("float64", (530, 3))],
)


@each_slender_shape
def test_factors_are_lapacks(place, dtype, shape):
    a = gaussian((11, *shape), dtype)
    assert_qr_matches_the_host(place, a)
    q, r = place(batchla.qr, a)
    assert_array_equal(place(batchla.qr, a, mode="r"), r)
    assert_same(place(batchla.qr, np.asfortranarray(a)[:0:-1]), (q[:0:-1], r[:0:-1]))


@each_slender_shape
def test_hard_matrices(place, dtype, shape):
    a = families(*shape, dtype)[0]
    assert_qr(a, *place(batchla.qr, a))
    assert_pseudoinverse(a.mT, place(batchla.pinv, a.mT, rcond=1e-3), 1e-3)
    b = right_hand_sides(a, 2)
    assert_shortest_solution(a, b, place(batchla.lstsq, a, b, rcond=1e-3), 1e-3)


@each_of("place", [NATIVE, EMULATED])
@pytest.mark.parametrize("shape", [(4, 3), (37, 7)])
def test_a_broadcast_matrix_has_the_same_pseudoinverse(place, shape):
    a = gaussian((1, *shape), "complex64")
    found = place(batchla.pinv, a, rcond=place.put(np.float32([1e-3, 0.99])))
    assert_array_equal(found[:1], place(batchla.pinv, a, rcond=place.put(np.float32([1e-3]))))
    assert np.linalg.matrix_rank(found[1]) == 1


@each_slender_shape
def test_scale_does_not_matter(place, dtype, shape):
    """The first matrix's columns are longer than the largest number."""
    a = gaussian((1, *shape), dtype)
    scales = np.array([np.finfo(dtype).max / 8, *extreme_scales(dtype)[:2]]).reshape(-1, 1, 1)
    scales = scales.astype(a.real.dtype)
    expected = np.linalg.pinv(widen(a))
    found = widen(place(batchla.pinv, a * scales)) * scales
    assert_allclose(found, expected.repeat(3, 0), atol=30 * np.finfo(dtype).eps)


@each_slender_shape
def test_a_failure_stays_in_its_matrix(place, dtype, shape):
    a, b = gaussian((5, *shape), dtype), gaussian((5, shape[0], 2), dtype, seed=1)
    a[1, -1, -1], a[3, shape[0] // 2, 0], b[4, -2, 1] = np.inf, np.nan, np.nan
    for function in batchla.qr, batchla.qr_factor, batchla.pinv:
        result, info = place.guarded(function, a)
        assert_array_equal(info, [0, -1, 0, -1, 0])
        for x in arrays_of(result):
            if x.dtype.kind in "fc":
                assert_nan_where_failed(x, info)
    (x, residuals, *_), info = place.guarded(batchla.lstsq, a, b)
    assert_array_equal(info, [0, -1, 0, -1, 0])
    assert_array_equal(np.isnan(residuals), [[0, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
    assert_array_equal(np.isnan(x), np.isnan(residuals)[:, None].repeat(shape[1], 1))
