"""Very tall and very wide matrices in single precision, whose sums and cutoffs must not grow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.matrices import gaussian
from support.places import GPU

import batchla

EPS = float(np.finfo("float32").eps)
# Most are the tallest that some route computes in single precision.
SHAPES = [(30, 2), (512, 2), (2048, 2), (2048, 16), (2048, 32), (66, 33), (400, 200)]
SHAPES += [(640, 100), (2048, 40), (2048, 300), (600, 600), (50_000, 3)]


def rows_on(place, rows):
    return min(rows, 20_000) if place.card else rows


def test_a_line_through_many_points(place):
    x = np.linspace(0, 1000, 20_000, dtype="float32")
    a, b = np.stack([np.ones_like(x), x], -1), 3 + 2 * x
    solution, _, rank, _ = place(batchla.lstsq, a, b)
    assert_allclose(solution, [3, 2], rtol=1e-5)
    assert rank == place(batchla.matrix_rank, a) == place(batchla.matrix_rank, a.T) == 2
    for inverse in place(batchla.pinv, a), place(batchla.pinv, a.T, rtol=None).T:
        assert_allclose(inverse @ b.astype(float), [3, 2], rtol=1e-3)


def test_a_column_of_ones(place):
    a = np.ones((rows_on(place, 9_000_000), 1), "float32")
    x, _, rank, s = place(batchla.lstsq, a, a)
    assert (x, rank, place(batchla.matrix_rank, a)) == (1, 1, 1)
    assert_allclose([s, place(batchla.svdvals, a.T)], len(a) ** 0.5, rtol=EPS)


@pytest.mark.parametrize(("dtype", "error"), [("float32", EPS), ("float64", 1e-12)])
def test_the_mean_of_many_equal_numbers(place, dtype, error):
    rows = rows_on(place, 2_000_000)
    a, b = np.ones((rows, 1), dtype), np.full((2, rows, 1), 1.1, dtype)
    assert_allclose(place(batchla.lstsq, a, b).solution, b[:, :1], rtol=error)
    solution = place(batchla.QRResult.solve, place(batchla.qr_factor, a), b)
    assert_allclose(solution, b[:, :1], rtol=4 * error)
    b[:, ::2] *= -1
    for each in b, b[0]:
        residuals = place(batchla.lstsq, a, each).residuals
        assert_allclose(residuals, rows * float(b[0, 0, 0]) ** 2, rtol=error)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_the_default_cutoff_sees_dependent_columns(place, dtype, m, n):
    """Columns whose terms are all alike give the largest rounding errors."""
    repeated, indicators = gaussian((m, n), dtype) / 8, np.arange(m)[:, None] % (n - 1) == range(n)
    repeated[:, 0] = repeated[:, -1] = 1.1
    indicators[:, -1] = True
    a = np.array([repeated, indicators, np.full((m, n), 1.1), np.full((m, n), 0.7)], dtype)
    expected = [n - 1, n - 1, 1, 1]
    assert_array_equal(place(batchla.matrix_rank, a), expected)
    assert_array_equal(place(batchla.lstsq, a, a[..., :1], compute_s=False).rank, expected)


@pytest.mark.gpu
@pytest.mark.parametrize(("m", "n"), [(2048, 8), (2048, 32), (400, 200), (1108, 300), (2048, 1024)])
def test_the_default_cutoff_is_above_the_errors_of_any_constant(m, n):
    a = np.linspace(1, 2, 2**14 // n, dtype="float32")[:, None, None] * np.ones((m, n), "float32")
    assert_array_equal(GPU(batchla.matrix_rank, a), 1)
