"""QR, least squares and substitution in `simd` above 32 x 32, where vectors lie along rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.cases import each_of
from support.layouts import LAYOUTS
from support.matrices import (
    dominant,
    families,
    gaussian,
    hermitian,
    only_triangle,
    right_hand_sides,
    triangular_families,
)
from support.places import among
from support.ratios import (
    assert_info,
    assert_least_squares,
    assert_nan_where_failed,
    assert_qr,
    assert_reflectors,
    assert_solves,
    transposed,
)
from support.results import assert_same

import batchla

pytestmark = each_of("simd", among("simd"))


@pytest.mark.parametrize("shape", [(33, 33), (64, 64), (100, 37), (37, 100), (512, 5), (1, 40)])
def test_qr(simd, dtype, shape):
    a = families(*shape, dtype)[0]
    factors, info = simd.guarded(batchla.qr, a)
    assert_array_equal(info, 0)
    assert_qr(a, *factors)
    assert_qr(a[:3], *simd(batchla.qr, a[:3], mode="complete"))
    h, tau = simd(batchla.qr, a, mode="raw")
    assert_reflectors(a, h.mT, tau)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_qr_reports_a_value_that_is_not_finite_anywhere(simd, dtype, bad):
    a = gaussian((5, 41, 35), dtype)
    a[range(4), [0, 40, 0, 40], [0, 0, 34, 34]] = bad
    (q, r), info = simd(batchla.qr, a, return_info=True)
    assert_array_equal(info, [-1, -1, -1, -1, 0])
    assert_nan_where_failed(q, info)
    assert_qr(a[4:], q[4:], r[4:])


@pytest.mark.parametrize("sides", [1, 19])
def test_least_squares_by_default(simd, dtype, sides):
    a, b = gaussian((3, 90, 41), dtype), gaussian((3, 90, sides), dtype, seed=1)
    a[1, :, -1] = a[1, :, 0]
    result = batchla.lstsq(a, b, compute_s=False)
    assert_array_equal(result.rank, [41, 40, 41])
    assert_least_squares(a, result.solution, b)


@pytest.mark.parametrize(("n", "sides"), [(5, 2), (21, 1), (33, 4), (64, 1), (67, 3), (130, 1)])
@pytest.mark.parametrize("lower", [True, False])
def test_triangular_solves(simd, dtype, n, sides, lower):
    a, expected = triangular_families(n, dtype)
    b, given = right_hand_sides(a, sides), only_triangle(a, lower)
    for trans in "NTC":
        x, info = simd.guarded(batchla.solve_triangular, given, b, lower=lower, trans=trans)
        assert_info(info, expected)
        assert_nan_where_failed(x, info)
        system = transposed(np.nan_to_num(given), trans)
        assert_solves(system[info == 0], x[info == 0], b[info == 0])


def test_a_singular_triangle_is_reported_with_no_right_hand_sides(simd):
    a = np.diag([1.0, 2, 3, 0, 5, 6])
    assert simd(batchla.solve_triangular, a, np.ones((6, 0)), lower=True, return_info=True)[1] == 4


@pytest.mark.parametrize("upper", [True, False])
def test_cholesky_solves(simd, dtype, upper):
    a, b = hermitian(dominant((3, 67, 67), dtype)), gaussian((3, 67, 2), dtype)
    factor = only_triangle(np.linalg.cholesky(a, upper=upper), not upper)
    assert_solves(a, simd(batchla.cholesky_solve, factor, b, upper=upper), b)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_change_no_bit(simd, layout):
    a, b = dominant((3, 45, 45), "float32"), gaussian((3, 45, 2), "float32")
    given = LAYOUTS[layout](a)
    a = np.array(given, order="C")
    assert_same(simd(batchla.qr, given), simd(batchla.qr, a))
    ours, plain = (simd(batchla.solve_triangular, x, b, lower=True) for x in (given, a))
    assert_same(ours, plain)
