"""QR factors, judged by backward error and orthogonality."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_of, each_shape, each_size, each_tier
from support.layouts import LAYOUTS
from support.matrices import families, gaussian
from support.places import BACKENDS, among
from support.ratios import assert_nan_where_failed, assert_qr, assert_reflectors
from support.results import assert_same, to_host

import batchla
from batchla._backends.launchers.teams import QR_TEAMS

FORMING = among("native", "cusolver", "simd", "lapack")
MODES = ("reduced", "complete", "r", "raw")
SMALL_SHAPES = [(7, 1), (1, 7), (5, 3), (3, 5), (20, 13), (13, 20)]
LARGE_SHAPES = [(70, 33), (6, 500), (500, 6), (2000, 16), (180, 190), (30_000, 3), (2100, 33)]


@each_size(FORMING, QR_TEAMS)
def test_square(backend, dtype, n):
    a = families(n, n, dtype)[0]
    (q, r), info = backend.guarded(batchla.qr, a)
    assert_array_equal(info, 0)
    assert_qr(a, q, r)


@each_shape(FORMING, SMALL_SHAPES + LARGE_SHAPES)
def test_tall_and_wide(backend, dtype, m, n):
    a, k = families(m, n, dtype)[0], min(m, n)
    (q, r), _ = backend.guarded(batchla.qr, a)
    assert (q.shape, r.shape) == ((len(a), m, k), (len(a), k, n))
    assert_qr(a, q, r)


@each_shape(FORMING, [(5, 3), (3, 5), (20, 13), (70, 33), (300, 6), (260, 130)])
def test_complete(backend, dtype, m, n):
    a = families(m, n, dtype)[0]
    (q, r), _ = backend.guarded(batchla.qr, a, mode="complete")
    assert (q.shape, r.shape) == ((len(a), m, m), a.shape)
    assert_qr(a, q, r)


@each_shape(BACKENDS, [(5, 3), (3, 5), (20, 13), (13, 20), (64, 64), (190, 180)])
def test_raw_and_r(backend, dtype, m, n):
    a = families(m, n, dtype)[0]
    (h, tau), _ = backend.guarded(batchla.qr, a, mode="raw")
    assert_reflectors(a, h.mT, tau)
    assert_same(backend.guarded(batchla.qr, a, mode="r")[0], np.triu(h.mT[:, : min(m, n)]))


@each_tier(BACKENDS)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_packed_form_and_signs_are_lapacks(backend, n, dtype):
    a = gaussian((6, n, n), dtype)
    a[0], a[1], a[2, 0, 0] = np.eye(n), -np.triu(a[1]), 0
    for ours, theirs in zip(
        backend(batchla.qr, a, mode="raw"), np.linalg.qr(a, "raw"), strict=True
    ):
        assert_allclose(ours, theirs, atol=1e-11, strict=True)


@each_tier(among("native", "simd"))
def test_the_ends_of_the_range(backend, dtype, n):
    limits = np.finfo(dtype)
    a = gaussian((3, n, n), dtype)
    a[0] *= limits.max / (8 * n)
    a[1, :, 0] *= limits.smallest_subnormal * 1000
    a[2, 1:, 0] *= limits.tiny
    assert_qr(a, *backend(batchla.qr, a))


@each_tier(BACKENDS)
def test_a_nan_or_an_infinity_in_each_position(backend, n):
    places = backend.positions(n)[:: 13 if backend.name == "cusolver" else 1]
    clean = gaussian((2 * len(places), n, n))
    a = clean.copy()
    a.reshape(len(a), -1)[range(0, len(a), 2), places] = np.resize([np.nan, np.inf], len(places))
    for mode in ["raw", "reduced"] if backend in FORMING else ["raw"]:
        result, info = backend(batchla.qr, a, mode=mode, return_info=True)
        assert_array_equal(info, [-1, 0] * len(places))
        for part, expected in zip(result, backend(batchla.qr, clean, mode=mode), strict=True):
            assert_nan_where_failed(part, info)
            assert_same(part[1::2], expected[1::2])


@each_tier(FORMING)
def test_layouts_and_working_in_place_give_the_same_bits(backend, n):
    a = gaussian((9, n, n))
    expected = backend(batchla.qr, a)
    for layout in LAYOUTS.values():
        assert_same(backend(batchla.qr, layout(a)), expected)
    for target in range(2):
        out = backend.put((a.copy(), a.copy()))
        batchla.qr(out[target], out=out, backend=backend.name)
        assert_same(to_host(out), expected)
    repeated = backend(batchla.qr, np.broadcast_to(a[:, None], (9, 2, n, n)))
    assert_same(tuple(x[:, 1] for x in repeated), expected)


@pytest.mark.parametrize("n", [3, 14, 40])
def test_a_matrix_has_the_same_bits_alone_and_in_a_batch(place, n):
    a = gaussian((150 if place.card else 3000, n, n))
    together = place(batchla.qr, a)
    for i in 0, len(a) // 3, -1:
        assert_same(place(batchla.qr, a[i]), tuple(x[i] for x in together))


@each_of("backend", [each for each in BACKENDS if each.name != "cusolver"])
@pytest.mark.parametrize("count", [65_537, 524_281])
@pytest.mark.not_emulated
def test_batch_counts_around_grid_limits(backend, count):
    a = gaussian((count, 3, 3), "float32")
    factors = backend(batchla.qr_factor, a)
    assert_reflectors(a, factors.factors, factors.tau)


def test_large_matrices_in_chunks(place, scratch_limit):
    a = gaussian((5, 30_000, 3))
    expected = place(batchla.qr, a)
    scratch_limit(2_000_000)
    assert_same(place(batchla.qr, a), expected)


@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 0), (4, 0, 2), (4, 2, 0)])
@pytest.mark.parametrize("mode", MODES)
def test_empty_input(place, shape, mode):
    a = np.zeros(shape)
    assert_same(place(batchla.qr, a, mode=mode), np.linalg.qr(a, mode))


@pytest.mark.parametrize("mode", MODES)
def test_results_are_numpys(mode):
    a = [[1, 2], [3, 4], [5, 7]]
    ours, theirs = batchla.qr(a, mode), np.linalg.qr(a, mode)
    assert getattr(ours, "_fields", type(ours)) == getattr(theirs, "_fields", type(theirs))
    for part, expected in zip(ours, theirs, strict=True):
        assert_allclose(part, expected, atol=1e-14, strict=True)
