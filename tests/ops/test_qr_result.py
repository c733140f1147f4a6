"""Stored QR factors, with and without pivoting."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_shape, each_tier
from support.matrices import families, gaussian, right_hand_sides
from support.places import among
from support.ratios import (
    assert_least_squares,
    assert_nan_where_failed,
    assert_qr,
    assert_reflectors,
    assert_small,
    assert_solves,
    norm,
    q_of,
    scale_of,
    widen,
)
from support.results import assert_same, to_host

import batchla
from batchla import QRResult

APPLYING = among("native", "cusolver", "simd", "lapack")
PIVOTING = among("native", "simd", "lapack")
TALL = [(5, 3), (20, 13), (70, 33), (500, 6), (30_000, 3), (190, 180)]


@each_shape(PIVOTING, [*TALL, (1, 7), (3, 5), (13, 20), (40, 300)])
def test_pivoting(backend, dtype, m, n):
    a = families(m, n, dtype)[0]
    factors, info = backend.guarded(batchla.qr_factor, a, pivot=True)
    assert_array_equal(info, 0)
    assert (np.sort(factors.pivots) == np.arange(n)).all()
    assert_reflectors(
        np.take_along_axis(a, factors.pivots[:, None], -1), factors.factors, factors.tau
    )
    # Each diagonal element is as long as any later column was. LAPACK only estimates those.
    r = np.abs(np.triu(widen(factors.factors)[:, :n])) / scale_of(a)
    left = np.sqrt(np.cumsum(r[:, ::-1] ** 2, axis=1)[:, ::-1]).max(axis=-1)
    eps = np.finfo(dtype).eps
    assert (left <= r.diagonal(axis1=1, axis2=2) * (1 + 10 * eps**0.5) + eps**2).all()


@each_shape(APPLYING, [*TALL, (3, 5), (13, 20)])
def test_q_r_and_products_with_q(backend, dtype, m, n):
    a = families(m, n, dtype)[0][5:23:3]
    factors, b = backend(batchla.qr_factor, a), gaussian((2, 1, m, 35 if m < 1000 else 2), dtype)
    (q, _), (r, _) = backend.guarded(QRResult.q, factors), backend.guarded(QRResult.r, factors)
    assert_qr(a, q, r)
    there, _ = backend.guarded(QRResult.apply_q, factors, b, adjoint=True)
    assert_small(norm(there[..., :n, :] - widen(q).mT.conj() @ b), norm(b) * np.ones(len(a)), a)
    assert_small(norm(backend(QRResult.apply_q, factors, there) - b), norm(b) * np.ones(len(a)), a)


@each_shape(APPLYING, [(5, 3), (20, 13), (300, 6)])
def test_complete_q(backend, dtype, m, n):
    factors = backend(batchla.qr_factor, gaussian((5, m, n), dtype))
    q, _ = backend.guarded(QRResult.q, factors, mode="complete")
    assert_small(norm(q - q_of(factors.factors, factors.tau, m)), np.ones(5), q)


@each_shape(PIVOTING, TALL)
@pytest.mark.parametrize("pivot", [False, True])
def test_least_squares(backend, dtype, m, n, pivot):
    a, expected = families(m, n, dtype)
    a = a[[code == 0 for code in expected]]
    a[-1, :, 1] = 0
    b = right_hand_sides(a, 2)
    x, info = backend.guarded(QRResult.solve, backend(batchla.qr_factor, a, pivot=pivot), b)
    assert_array_equal(info, [0] * (len(a) - 1) + [n if pivot else 2])
    assert_nan_where_failed(x, info)
    assert_least_squares(a[:-1], x[:-1], b[:-1])


@pytest.mark.parametrize("n", [3, 14, 40, 200])
def test_results_may_replace_operands(place, n):
    a, b = gaussian((2, n, n)), gaussian((2, n, n), seed=1)
    factors = place(batchla.qr_factor, a)
    assert_solves(a, place(QRResult.solve, factors, b), b)
    for method in QRResult.solve, QRResult.apply_q:
        expected = place(method, factors, b)
        for target in range(2):
            there, sides = place.put((replace(factors, factors=factors.factors.copy()), b.copy()))
            out = (there.factors, sides)[target]
            assert_same(to_host(method(there, sides, out=out)), expected)


@each_tier(APPLYING, off_chip=False)
@pytest.mark.not_emulated
def test_very_many_right_hand_sides(backend, n):
    a, b = gaussian((2, n, n)), gaussian((2, n, 70_000))
    factors = backend(batchla.qr_factor, a)
    expected = q_of(factors.factors, factors.tau, n) @ b
    assert_allclose(backend(QRResult.apply_q, factors, b), expected, atol=1e-13)


@pytest.mark.parametrize("n", [3, 14, 200])
def test_failures(place, n):
    a, b = gaussian((5, n, n)), gaussian((5, n, n), seed=1)
    a[1, 0, -1], a[3, :, 0], b[4, 0, 0] = np.inf, 0, np.nan
    factors = place(batchla.qr_factor, a, pivot=True)
    assert_array_equal(factors.info, [0, -1, 0, 0, 0])
    assert (np.sort(factors.pivots) == np.arange(n)).all()
    for method, more in (QRResult.q, ()), (QRResult.r, ()), (QRResult.apply_q, (b,)):
        assert_nan_where_failed(place(method, factors, *more), factors.info)
    message = rf"1 of 5 matrices is rank-deficient; .*\[3\], whose pivot {n} is exactly zero"
    with pytest.raises(batchla.LinAlgError, match=message):
        place(QRResult.solve, factors, b)
    factors.pivots[0, 1], factors.pivots[2, 0] = n, -1
    x, info = place(QRResult.solve, factors, b, return_info=True)
    assert_array_equal(info, [-2, -1, -2, n, 0])
    assert_nan_where_failed(x, info)
    assert_solves(a[4:], x[4:, :, 1:], b[4:, :, 1:])


def test_a_vector_of_another_dtype(place):
    a, b = gaussian((4, 5, 3), "float32"), gaussian(5, "complex128")
    x = place(QRResult.solve, place(batchla.qr_factor, a), b)
    assert_allclose(x, np.linalg.pinv(widen(a)) @ b, atol=1e-5, strict=True)


def test_empty_factors(place):
    wide = place(batchla.qr_factor, np.zeros((4, 0, 2)), pivot=True)
    assert_same(wide.pivots, np.tile(np.int32([0, 1]), (4, 1)))
    tall, b = place(batchla.qr_factor, np.zeros((4, 2, 0))), gaussian((4, 2, 3))
    assert_same(place(QRResult.q, tall, mode="complete"), np.tile(np.eye(2), (4, 1, 1)))
    assert_same(place(QRResult.apply_q, tall, b), b)
    assert_same(place(QRResult.solve, tall, b), np.zeros((4, 0, 3)))


@pytest.mark.parametrize("n", [3, 14, 200])
def test_b_with_no_columns(place, n):
    factors = place(batchla.qr_factor, np.array([np.eye(n), np.zeros((n, n))]))
    x, info = place(QRResult.solve, factors, np.zeros((n, 0)), return_info=True)
    assert x.shape == (2, n, 0)
    assert_array_equal(info, [0, 1])


@pytest.mark.parametrize("pivot", [False, True])
def test_an_earlier_result_is_reused(pivot):
    a = gaussian((5, 4, 3))
    factors = batchla.qr_factor(a[::-1], pivot=pivot)
    assert repr(factors) == "QRResult(shape=(5, 4, 3), dtype=float64, device=cpu)"
    assert (factors.pivots is None) != pivot
    assert batchla.qr_factor(a, pivot=pivot, out=factors) is factors
    assert_same(factors, batchla.qr_factor(a, pivot=pivot))
    with pytest.raises(ValueError, match=f"out was made with pivot={pivot}"):
        batchla.qr_factor(a, pivot=not pivot, out=factors)
