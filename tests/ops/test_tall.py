"""Very tall matrices on a GPU, which go in bands, and one matrix for very many right-hand sides."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.matrices import extreme_scales, gaussian
from support.places import EMULATED_GPU, GPU, HOST
from support.ratios import (
    assert_nan_where_failed,
    assert_pseudoinverse,
    assert_qr,
    assert_qr_matches_the_host,
    assert_shortest_solution,
    assert_svd,
)

import batchla

# The last two take three levels of bands, and the tile tier.
SHAPES = [(2049, 1), (2305, 5), (2600, 17), (700_000, 3), (20_000, 64)]
each_tall_shape = pytest.mark.parametrize(
    ("place", "dtype", "shape"),
    [GPU.param(dtype, shape) for shape in SHAPES for dtype in ("float32", "complex128")]
    + [EMULATED_GPU.param("complex64", SHAPES[1])],
)


@each_tall_shape
def test_factors_are_lapacks(place, dtype, shape):
    a = gaussian((2, *shape), dtype)
    assert_qr_matches_the_host(place, a)


@each_tall_shape
def test_hard_matrices(place, dtype, shape):
    a = gaussian((6, *shape), dtype)
    a[0], a[1, :, 0], a[2, : shape[0] // 2] = 0.1, 0, 0
    a[3:5] *= np.array(extreme_scales(dtype)[:2]).reshape(2, 1, 1)
    a[5, -3, -1] = np.inf
    (q, r), info = place(batchla.qr, a, return_info=True)
    assert_array_equal(info, [0, 0, 0, 0, 0, -1])
    assert_nan_where_failed(q, info)
    assert_nan_where_failed(r, info)
    assert_qr(a[:5], q[:5], r[:5])
    assert_svd(a[:5], *place(batchla.svd, a[:5], full_matrices=False))
    assert_pseudoinverse(a[:3].mT, place(batchla.pinv, a[:3].mT, rcond=1e-3), 1e-3)


@each_tall_shape
def test_least_squares(place, dtype, shape):
    a, b = gaussian((3, *shape), dtype), gaussian((3, shape[0], 2), dtype, seed=1)
    a[1, :, -1] = a[1, :, 0]
    result = place.guarded(batchla.lstsq, a, b, rcond=1e-4)[0]
    assert_shortest_solution(a, b, result, 1e-4)
    huge = np.finfo(dtype).max ** 0.75
    x = place(batchla.lstsq, a, b * huge, rcond=1e-4).solution
    assert_allclose(x / huge, result.solution, atol=30 * np.finfo(dtype).eps)
    b[0, -9, 1] = a[2, -9, 0] = np.nan
    (x, residuals, *_), info = place(batchla.lstsq, a, b, rcond=1e-4, return_info=True)
    assert_array_equal(info, [0, 0, -1])
    assert_array_equal(np.isnan(residuals), [[0, 1], [0, 0], [1, 1]])
    assert_array_equal(x[0, :, 0], result.solution[0, :, 0])
    assert np.isnan(x[0, :, 1]).all()


@pytest.mark.parametrize(
    ("place", "dtype", "shape"),
    [
        *(GPU.param(x, shape) for x in ("float32", "complex128") for shape in [(64, 7), (150, 16)]),
        GPU.param("float64", (5, 9)),
        EMULATED_GPU.param("complex64", (37, 4)),
    ],
)
def test_matrices_that_many_entries_share(place, dtype, shape):
    a, b = gaussian((3, 1, *shape), dtype), gaussian((1030, shape[0], 2), dtype, seed=1)
    a[1, :, :, 1], a[2, 0, 0, 0] = a[1, :, :, 0], np.nan
    result, info = place.guarded(batchla.lstsq, a, b, rcond=1e-4)
    assert_array_equal(info, np.broadcast_to([[0], [0], [-1]], (3, 1030)))
    assert_nan_where_failed(result.solution, info)
    for x, expected in zip(result, HOST(batchla.lstsq, a[:2], b, rcond=1e-4), strict=True):
        assert_allclose(
            x[:2], expected, atol=300 * np.finfo(dtype).eps * max(abs(expected).max(), 1)
        )
