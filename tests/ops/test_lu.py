"""Every operation on every back end, dtype and size boundary, judged by backward error."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import every_size, every_tier, own_kernels
from support.matrices import FIRST_GAUSSIAN, dominant, families, gaussian, right_hand_sides
from support.places import BACKENDS, DTYPES, EMULATED_GPU, GPU, SMALL_CARD
from support.ratios import (
    assert_factors,
    assert_info,
    assert_inverts,
    assert_nan_where_failed,
    assert_solves,
    transposed,
    widen,
)

import batchla
from batchla import LUResult

OWN = ("native", "simd")
SHAPES = [(1, 4), (4, 1), (3, 5), (7, 2), (13, 30), (32, 9), (70, 33), (20, 90), (200, 6)]
SHAPES += [(260, 70), (70, 260), (1000, 21)]


def check_lu(backend, m, n, dtype):
    a, expected = families(m, n, dtype)
    factors, info = backend.guarded(batchla.lu_factor, a)
    assert_info(info, expected)
    assert_factors(a, factors)
    # Complex pivots are compared by |re| + |im|, which allows a modulus of up to the root of 2.
    assert np.abs(np.tril(factors.lu, -1)).max() <= (1 if a.dtype.kind == "f" else 1.415)
    return a, factors


@every_size
def test_lu_factor(backend, dtype, n):
    check_lu(backend, n, n, dtype)


@every_size
def test_solve(backend, dtype, n):
    a, expected = families(n, n, dtype)
    b = right_hand_sides(a, 1)
    x, info = backend.guarded(batchla.solve, a, b)
    assert_info(info, expected)
    assert_nan_where_failed(x, info)
    assert_solves(a[info == 0], x[info == 0], b[info == 0])


@every_size
def test_inv(backend, dtype, n):
    a, expected = families(n, n, dtype)
    x, info = backend.guarded(batchla.inv, a)
    assert_info(info, expected)
    assert_nan_where_failed(x, info)
    assert_inverts(a[info == 0], x[info == 0])


@every_size
def test_slogdet(backend, dtype, n):
    a, expected = families(n, n, dtype)
    (sign, logarithm), info = backend.guarded(batchla.slogdet, a)
    assert_info(info, expected)
    assert_array_equal(sign[info > 0], 0)
    assert_array_equal(logarithm[info > 0], -np.inf)

    # A backward error of n u moves the logarithm by about n u times the condition number.
    regular = np.array([code == 0 for code in expected])
    a, sign, logarithm = widen(a[regular]), sign[regular], logarithm[regular]
    reference, eps = np.linalg.slogdet(a), np.finfo(dtype).eps
    tolerance = 15 * n * eps * np.linalg.cond(a / np.abs(a).max(axis=(1, 2), keepdims=True), 1).real
    assert (np.abs(sign - reference.sign) <= tolerance).all()
    rounding = n * eps * np.abs(reference.logabsdet)
    assert (np.abs(logarithm - reference.logabsdet) <= tolerance + rounding).all()


@every_size
def test_lu_solve(backend, dtype, n):
    a, expected = families(n, n, dtype)
    b, factors = right_hand_sides(a, 2), backend(batchla.lu_factor, a)
    trans = "NC"[n % 2]  # Each team shape has an odd size and an even one.
    x, info = backend.guarded(batchla.lu_solve, tuple(factors), b, trans=trans)
    assert_info(info, expected)
    assert_nan_where_failed(x, info)
    assert_solves(transposed(a, trans)[info == 0], x[info == 0], b[info == 0])


@pytest.mark.parametrize(
    ("backend", "m", "n"),
    [
        each.param(*shape)
        for each in BACKENDS
        for shape in SHAPES
        if each.name != "cublas" and (each.name != "simd" or max(shape) <= 32)
    ],
)
def test_tall_and_wide(backend, dtype, m, n):
    a, factors = check_lu(backend, m, n, dtype)
    (p, l, u), _ = backend.guarded(LUResult.unpack, factors)
    r = min(m, n)
    assert_array_equal(l, np.tril(factors.lu[..., :r], -1) + np.eye(m, r))
    assert_array_equal(u, np.triu(factors.lu[..., :r, :]))
    assert_allclose(
        (p @ l @ u)[FIRST_GAUSSIAN:], a[FIRST_GAUSSIAN:], atol=100 * r * np.finfo(dtype).eps
    )


@every_tier
@pytest.mark.parametrize("columns", [4, 7, 70])
def test_many_right_hand_sides(backend, dtype, n, columns):
    a = gaussian((37, n, n), dtype)
    b = right_hand_sides(a, columns)
    assert_solves(a, backend.guarded(batchla.solve, a, b)[0], b)


@pytest.mark.parametrize(("dtype", "n"), [("float32", 33), ("float64", 17), ("complex64", 75)])
def test_as_many_right_hand_sides_as_rows(place, dtype, n):
    a = gaussian((37, n, n), dtype)
    b = right_hand_sides(a, n)
    assert_solves(a, place.guarded(batchla.solve, a, b)[0], b)
    assert_inverts(a, place.guarded(LUResult.inv, place(batchla.lu_factor, a))[0])


@every_tier
def test_methods_of_stored_factors(backend, dtype, n):
    a = dominant((9, n, n), dtype)[:, ::-1] / (4 * n)
    b, factors = right_hand_sides(a, 2), backend(batchla.lu_factor, a)
    for number, trans in enumerate("NTC"):
        x = backend(LUResult.solve, factors, b, trans=trans)
        assert_solves(transposed(a, trans), x, b)
        assert_array_equal(backend(batchla.lu_solve, factors, b, trans=number), x)
    assert_inverts(a, backend(LUResult.inv, factors))
    tolerance = 30 * n * np.finfo(dtype).eps
    for det in backend(LUResult.det, factors), backend(batchla.det, a):
        assert_allclose(det, np.linalg.det(widen(a)), rtol=tolerance)
    assert_allclose(backend(LUResult.slogdet, factors), np.linalg.slogdet(widen(a)), atol=tolerance)


@every_tier
def test_no_pivoting(backend, dtype, n):
    a = dominant((37, n, n), dtype)
    a[:, 1, 0] = 2 * a[:, 0, 0]
    a[5, :, 1] = 0
    a[6, 0, 0] = 0
    factors, info = backend.guarded(batchla.lu_factor, a, pivot=False)
    assert_array_equal(factors.pivots, np.broadcast_to(np.arange(n), (37, n)))
    assert {i: code for i, code in enumerate(info) if code} == {5: 2, 6: 1}
    assert_nan_where_failed(factors.lu, info)
    good = info == 0
    assert_factors(a[good], LUResult(factors.lu[good], factors.pivots[good], info[good]))
    assert_array_equal(backend(LUResult.inv, factors, return_info=True)[1], info)


@pytest.mark.parametrize("shape", [(5, 2), (2, 5), (40, 33), (33, 40)])
def test_no_pivoting_tall_and_wide(place, shape):
    a = dominant((4, *shape))
    assert_factors(a, place(batchla.lu_factor, a, pivot=False))


@every_tier
def test_pivot_is_the_largest_by_one_ulp(backend, n):
    for dtype in "float32", "float64":
        a = gaussian((2 * n, n, n), dtype)
        a[:, :, 0] = 1.5
        a[np.arange(n), np.arange(n), 0] = -np.nextafter(a.dtype.type(1.5), 2)
        steps = np.array([np.roll(np.arange(n), shift + 1) for shift in range(n)])
        a[n:, :, 0] += steps * np.finfo(dtype).eps
        factors = backend(batchla.lu_factor, a)
        assert_array_equal(factors.pivots[:, 0], np.tile(np.arange(n), 2))
        assert np.abs(np.tril(factors.lu, -1)).max() <= 1


@every_tier
def test_ties_go_to_the_first_row_in_exchanged_order(backend, dtype, n):
    # Each column has two entries of the same size, so elimination is exact and ties are real.
    rng = np.random.default_rng(n)
    a = np.zeros((50, n, n), dtype)
    for matrix in a:
        for j in range(n):
            matrix[rng.choice(n, 2, replace=False), j] = 1, -1
    (getrf,) = scipy.linalg.get_lapack_funcs(["getrf"], [a])
    ours = backend(batchla.lu_factor, a)
    if backend.name in OWN:
        assert_array_equal(ours.pivots, [getrf(matrix)[1] for matrix in a])
    assert_factors(a, ours)


@own_kernels
def test_complex_pivots_are_compared_by_the_sum_of_their_parts(backend, n):
    a = gaussian((1, n, n), "complex64") / 100
    a[0, :2, 0] = 1.2, 0.7 + 0.7j
    assert backend(batchla.lu_factor, a).pivots[0, 0] == 1


def test_factors_pass_to_and_from_scipy(place):
    a, b = gaussian((6, 6)), gaussian((6, 2), seed=1)
    assert_solves(a, scipy.linalg.lu_solve(place(batchla.lu_factor, a), b), b)
    assert_solves(a, place(batchla.lu_solve, scipy.linalg.lu_factor(a), b), b)


@pytest.mark.parametrize(
    ("place", "dtype", "m", "n"),
    [GPU.param(x, *shape) for x in DTYPES for shape in ((2500, 5), (2100, 70), (30_000, 11))]
    + [EMULATED_GPU.param("float32", 2100, 3), SMALL_CARD.param("complex128", 600, 11)],
)
def test_panels_that_no_team_holds(place, dtype, m, n):
    """cuSOLVER never returns from the one with a subnormal pivot."""
    a = gaussian((4, m, n), dtype)
    a[1, :, 1] *= np.finfo(dtype).tiny / 64
    a[2, :, 2], a[3] = 0, np.sign(a[3].real)
    factors = place(batchla.lu_factor, a)
    assert factors.info.tolist() == [0, 0, 3, 0]
    assert_factors(a, factors)
    assert_array_equal(factors.pivots[::3, :2], batchla.lu_factor(a[::3]).pivots[:, :2])
    a = dominant((2, m, n), dtype)
    assert_factors(a, place(batchla.lu_factor, a, pivot=False))
