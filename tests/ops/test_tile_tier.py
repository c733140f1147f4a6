"""The tile tier's own shapes of team, and the accuracy of its products.

The other tests run it on small matrices, in the places that are `tiled`.
"""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_of
from support.matrices import dominant, extreme_scales, gaussian, hermitian
from support.places import DTYPES, EMULATED_TILED, NATIVE, SMALL_CARD, TILED, Place
from support.ratios import (
    assert_cholesky,
    assert_eigh,
    assert_factors,
    assert_inverts,
    assert_qr,
    assert_solves,
    norm,
    widen,
)

import batchla
from batchla._backends.launchers.tile_teams import MERGE_TEAMS, QR_TILE_TEAMS, TILE_TEAMS

PLAIN = Place(True, "native", card=SMALL_CARD.card, tiled=True)
with_both_products = each_of("place", [TILED, EMULATED_TILED, PLAIN])
ENDS = [0, -1]


def heights(teams, dtype):
    """For each shape of team, the most rows, and a height with the most padding."""
    edges = [rows for rows, *_ in teams[dtype]]
    return sorted({*edges, *(edge + 1 for edge in edges[:-1])})


def each_height(teams, most=np.inf):
    cases = [TILED.param(x, n) for x in DTYPES for n in heights(teams, x) if n <= most]
    return pytest.mark.parametrize(("place", "dtype", "n"), cases)


def repeated(a, count):
    return np.broadcast_to(a, (count, *a.shape[-2:])).copy()


@each_height(TILE_TEAMS)
def test_lu_of_each_height(place, dtype, n):
    a = gaussian((3, n, 75), dtype)
    assert_factors(a, place(batchla.lu_factor, a))


@each_height(QR_TILE_TEAMS)
def test_qr_of_each_height(place, dtype, n):
    a = gaussian((3, n, min(n, 75)), dtype)
    assert_qr(a, *place(batchla.qr, a))


@each_height(TILE_TEAMS, 513)
def test_squares_of_each_size(place, dtype, n):
    """With fewer matrices, the blocked tier would take the large ones."""
    a = repeated(gaussian((n, n), dtype), 3 if n < 300 else 17)
    assert_inverts(a[ENDS], place(batchla.inv, a)[ENDS])
    a = repeated(hermitian(dominant((n, n), dtype)), len(a))
    assert_cholesky(a[ENDS], place(batchla.cholesky, a)[ENDS], upper=False)


@pytest.mark.parametrize(
    ("place", "dtype", "n"),
    [NATIVE.param(x, n) for x in MERGE_TEAMS for n in heights(MERGE_TEAMS, x) if n <= 1025]
    + [NATIVE.param("complex64", 1024), NATIVE.param("complex128", 1000)],
)
def test_eigh_of_each_size(place, dtype, n):
    """A random matrix deflates little, and the other two very much."""
    k = np.arange(n)
    glued = np.diag(np.abs(k % 21 - 10.0)) + np.diag(np.where(k[1:] % 21, 1, 1e-6), -1) * 2
    a = hermitian(np.array([gaussian((n, n), dtype), glued, np.eye(n) + 1]).astype(dtype))
    assert_eigh(a, *place(batchla.eigh, a))


@pytest.mark.gpu
@pytest.mark.parametrize("n", [100, 150, 250])
def test_each_block_takes_many_matrices(dtype, n):
    """Every third one fails, and must leave nothing behind for the next."""
    few = hermitian(dominant((3, n, n), dtype))
    few[1, n // 2, 3] = np.nan
    a = np.tile(few, (4_000_000 // n**2 * 3, 1, 1))
    for function in batchla.inv, batchla.cholesky, batchla.qr, batchla.eigh:
        result, info = NATIVE(function, a, return_info=True)
        x = result[-1] if isinstance(result, tuple) else result
        assert_array_equal(info, np.tile([0, -1, 0], len(a) // 3))
        assert_array_equal(x, np.tile(x[:3], (len(a) // 3, 1, 1)))
    assert_eigh(few[::2], *(x[:3:2] for x in result))


@pytest.mark.parametrize(
    ("place", "sizes"),
    [
        pytest.param(TILED, range(1, 200), marks=pytest.mark.gpu, id="gpu"),
        pytest.param(
            EMULATED_TILED, (33, 48, 49, 57, 65), marks=pytest.mark.emulated, id="emulated"
        ),
    ],
)
def test_each_margin(place, dtype, sizes):
    """The second matrix fails in the first step, and the third in the last."""
    for n in sizes:
        a, b = gaussian((3, n, n), dtype), gaussian((3, n, 2), dtype, seed=1)
        positive = hermitian(dominant((3, n, n), dtype))
        a[1, :, 0] = a[2, :, -1] = positive[1, 0, 0] = positive[2, -1, -1] = 0
        factors = place(batchla.lu_factor, a)
        assert_factors(a, factors)
        assert_qr(a, *place(batchla.qr, a))
        inverse, info = place(batchla.LUResult.inv, factors, return_info=True)
        x, solving_info = place(batchla.solve, a, b, return_info=True)
        lower, positive_info = place(batchla.cholesky, positive, return_info=True)
        assert_array_equal([factors.info, info, solving_info, positive_info], [[0, 1, n]] * 4)
        assert_inverts(a[:1], inverse[:1])
        assert_solves(a[:1], x[:1], b[:1])
        assert_cholesky(positive[:1], lower[:1], upper=False)


@with_both_products
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_wide_matrix_in_narrow_strips(place, dtype):
    a = gaussian((2, 70, 150), dtype)
    assert_factors(a, place(batchla.lu_factor, a))
    assert_qr(a, *place(batchla.qr, a))


@with_both_products
def test_several_strips(place, dtype):
    n = 107
    a, b = gaussian((2, n, n), dtype), gaussian((2, n, 41), dtype, seed=1)
    assert_solves(a, place(batchla.solve, a, b), b)
    assert_qr(a, *place(batchla.qr, a))
    a = hermitian(dominant((2, n, n), dtype))
    assert_solves(a, place(batchla.solve, a, b, assume_a="pos"), b)


@with_both_products
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_repeated_row_makes_a_zero_pivot(place, dtype):
    n = 75
    a = gaussian((5, n, n), dtype)
    a[:4, 60] = a[:4, 9] * np.array([[1], [-1], [0.125], [2]])
    a[4, 60, :-1] = a[4, 9, :-1]
    factors = place(batchla.lu_factor, a)
    assert_array_equal(factors.info, [n, n, n, n, 0])
    assert_factors(a, factors)
    assert_array_equal(place(batchla.det, a)[:4], 0)


@with_both_products
def test_a_factor_may_overwrite_its_matrix(place):
    a = gaussian((2, 75, 75))
    a[1, 60] = a[1, 9]
    expected, there = place(batchla.lu_factor, a), place.put(a.copy())
    out = there, place.put(expected.pivots.copy()), place.put(expected.info.copy())
    batchla.lu_factor(there, out=batchla.LUResult(*out), backend="native")
    assert_array_equal(place.get(there), expected.lu)


def lu_error(a, lu, pivots):
    rows = np.arange(len(a))
    for k, pivot in enumerate(pivots):
        rows[[k, pivot]] = rows[[pivot, k]]
    lu = lu.astype(np.longdouble)
    return norm((np.tril(lu, -1) + np.eye(len(a))) @ np.triu(lu) - a[rows])


def product_error(a, left, right):
    return norm(left.astype(np.longdouble) @ right.astype(np.longdouble) - a)


@with_both_products
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_errors_are_within_twice_lapacks_at_any_scale(place, dtype):
    scales = np.array([1, *extreme_scales(dtype)[:2]]).reshape(-1, 1, 1)
    general = (gaussian((3, 100, 100)) * scales).astype(dtype)
    positive = (np.cov(gaussian((100, 150))) * scales).astype(dtype)
    factors, (q, r) = place(batchla.lu_factor, general), place(batchla.qr, general)
    lower = place(batchla.cholesky, positive)
    for i, (a, p) in enumerate(zip(general, positive, strict=True)):
        reference = scipy.linalg.cholesky(p, lower=True)
        assert lu_error(a, factors.lu[i], factors.pivots[i]) < 2 * lu_error(
            a, *scipy.linalg.lu_factor(a)
        )
        assert product_error(a, q[i], r[i]) < 2 * product_error(a, *scipy.linalg.qr(a))
        assert product_error(p, lower[i], lower[i].T) < 2 * product_error(p, reference, reference.T)


@each_of("place", [NATIVE, EMULATED_TILED, PLAIN])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("layouts", ["CC", "FF"])
def test_a_blocks_product(place, dtype, layouts):
    a, b = gaussian((2, 133, 70), dtype), gaussian((2, 70, 101), dtype, seed=1)
    if layouts == "FF":
        a, b = a.mT.copy().mT, b.mT.copy().mT
    found = place.guarded(batchla.matmul, a, b)[0]
    assert_allclose(found, widen(a) @ widen(b), atol=100 * np.finfo(dtype).eps)


@each_of("place", [NATIVE, EMULATED_TILED])
def test_a_large_svd_keeps_the_digits_of_small_columns(place):
    n = 76
    q, sizes = np.linalg.qr(gaussian((n, n)))[0], np.geomspace(1e-30, 1, n)
    assert_allclose(place(batchla.svdvals, q * sizes), sizes[::-1], rtol=1e-12)
