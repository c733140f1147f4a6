"""Tridiagonal and banded solves."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support.bands import (
    assert_solves_band,
    band_families,
    band_of,
    diagonals_of,
    is_used,
    sides_for,
)
from support.cases import GENERAL, each_of
from support.layouts import LAYOUTS
from support.matrices import gaussian
from support.places import DTYPES, EMULATED, GPU, HOST, NATIVE, SMALL_CARD
from support.ratios import assert_info, assert_nan_where_failed
from support.results import assert_same

import batchla

# Diagonals below and above, and rows. They reach whole systems, chunks, the tree and wide bands.
SHAPES = [(1, 1, n) for n in (1, 2, 3, 16, 33, 64, 129, 257, 1030)]
SHAPES += [(2, 2, 1), (2, 2, 64), (2, 2, 601), (0, 0, 9), (0, 0, 520), (0, 3, 20), (3, 0, 530)]
SHAPES += [(1, 2, 513), (4, 4, 70), (10, 10, 90), (7, 9, 4), (14, 14, 45), (30, 3, 50)]
SHAPES += [(1, 1, 2100), (0, 1, 8300)]  # Trees with one level below the crown, and with two.
CASES = [
    each.param(dtype, shape)
    for each in (*GENERAL, SMALL_CARD)
    for i, shape in enumerate(SHAPES[1::5] if each is SMALL_CARD else SHAPES)
    for dtype in ([DTYPES[i % 4]] if each.card else DTYPES)
    if each.name != "simd" or min(shape[0], shape[2]) + min(shape[1], shape[2]) <= 16
]


def solve(ab, b, *, counts=(1, 1), **options):
    return batchla.solve_banded(counts, ab, b, **options)


@pytest.mark.parametrize(("backend", "dtype", "shape"), CASES, ids=str)
def test_families(backend, dtype, shape):
    ab, expected = band_families(*shape, dtype)
    for sides in 1, 3:
        b = sides_for(ab, sides)
        x, info = backend.guarded(solve, ab, b, counts=shape[:2])
        assert_info(info, expected)
        assert_nan_where_failed(x, info)
        assert_solves_band(shape[1], ab[info == 0], x[info == 0], b[info == 0])
        if shape[:2] == (1, 1):
            assert_same(backend.guarded(batchla.solve_tridiagonal, *diagonals_of(ab), b), (x, info))


@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (1, 3)], ids=str)
@pytest.mark.parametrize(("place", "n"), [HOST.param(300_000), GPU.param(1_000_003)])
def test_a_few_very_long_systems(place, n, dtype, counts):
    ab = gaussian((3, sum(counts) + 1, n), dtype)
    ab[[0, 1, 2][: 1 + 2 * (counts[0] != counts[1])], counts[1]] += 20
    ab[2, :, n // 3] = 0
    b = gaussian((n, 1), dtype, 1)
    x, info = place(solve, ab, b, counts=counts, return_info=True)
    assert info.tolist() == [0, 0, n // 3 + 1]
    assert np.isnan(x[2]).all()
    assert_solves_band(counts[1], ab[:2], x[:2], b)


@each_of("place", [NATIVE, EMULATED])
def test_a_band_on_which_pivoting_in_parts_would_fail(place):
    """Wright's boundary value problem, whose elements then grow exponentially."""
    n, step = 600, scipy.linalg.expm(0.3 * np.array([[-1 / 6, 1], [1, -1 / 6]]))
    a = np.zeros((n, n))
    a[1:-1] = np.kron(np.eye(n // 2 - 1, n // 2, 1), np.eye(2)) - np.kron(
        np.eye(n // 2 - 1, n // 2), step
    )
    a[0, 0] = a[-1, -1] = 1
    b = gaussian(n)
    assert_allclose(
        place(solve, band_of(a, 2, 2), b, counts=(2, 2)), np.linalg.solve(a, b), atol=1e-10
    )


@pytest.mark.parametrize("counts", [(1, 1), (2, 1), (12, 12)], ids=str)
@pytest.mark.parametrize("rows", [7, 600])
def test_a_value_that_is_not_finite(place, counts, rows):
    used = np.argwhere(is_used(*counts, rows))
    used = used[np.linspace(0, len(used) - 1, 4 if rows > 7 else 19).astype(int)]
    ab = gaussian((len(used) + 1, sum(counts) + 1, rows), "float32")
    ab[:, counts[1]] += 40
    ab[range(len(used)), *used.T] = np.resize([np.nan, np.inf, -np.inf], len(used))
    x, info = place(solve, ab, np.ones(rows, "float32"), counts=counts, return_info=True)
    assert info.tolist() == [-1] * len(used) + [0]
    assert_nan_where_failed(x, info)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("shape", [(5, 16, 35), (130, 3, 4)], ids=str)
def test_systems_along_any_axis_in_place(place, dtype, shape, axis):
    dl, d, du, b = (np.moveaxis(x, axis, -1) for x in gaussian((4, *shape), dtype))
    views = dl[..., 1:], d, du[..., 1:], b[..., None]
    expected = place(batchla.solve_tridiagonal, *(x.copy() for x in views))
    given = place.put(views)
    batchla.solve_tridiagonal(*given, out=given[-1])
    assert_same(place.get(given[-1]), expected)


def test_long_systems_in_place_beside_a_singular_one(place):
    ab = band_families(1, 1, 700, "float32")[0][:16]
    b = sides_for(ab, 2)
    expected, given = place(solve, ab, b, check=False), place.put(b)
    solve(place.put(ab), given, out=given, check=False)
    assert_same(place.get(given), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(place, layout):
    ab, b = gaussian((2, 35, 4, 9), "float32"), gaussian((2, 35, 9, 2), "float32", 1)
    changed = place(solve, LAYOUTS[layout](ab), LAYOUTS[layout](b), counts=(2, 1))
    assert_same(changed, place(solve, ab, b, counts=(2, 1)))


def test_broadcasting_and_mixed_dtypes(place):
    dl, d, du = (
        np.ones(5, "int8"),
        3 + gaussian((4, 1, 6), "float32"),
        gaussian((3, 5), "complex64"),
    )
    a = (
        np.diag(dl, -1)
        + d[..., None] * np.eye(6)
        + np.pad(du[..., None] * np.eye(5), [(0, 0), (0, 1), (1, 0)])
    )
    for b in gaussian(6), gaussian((2, 1, 1, 6, 70)):
        assert_allclose(place(batchla.solve_tridiagonal, dl, d, du, b), np.linalg.solve(a, b))


def test_a_system_has_the_same_bits_whatever_its_neighbours(place, dtype):
    ab = band_families(1, 1, 64, dtype)[0]
    b = sides_for(ab, 3)
    together = place(solve, ab, b, check=False)
    for i in 0, 14, 36:
        assert_same(place(solve, ab[i], b[i, :, 1], check=False), together[i, :, 1])


def test_chunks_cover_the_batch(place, scratch_limit):
    ab, b = gaussian((70, 3, 200), "float32"), gaussian((200, 1), "float32")
    whole = place(solve, ab, b)
    scratch_limit(3000)
    assert_same(place(solve, ab, b), whole)


def test_it_agrees_with_scipy(place):
    ab, b = gaussian((4, 30)), gaussian(30)
    assert_allclose(place(solve, ab, b, counts=(2, 1)), scipy.linalg.solve_banded((2, 1), ab, b))


def test_empty(place):
    for count, n, k in (0, 3, 1), (4, 0, 2), (4, 3, 0):
        ab, b = np.ones((count, 3, n)) * [[0], [1], [0]], np.ones((count, n, k))
        assert_same(place(solve, ab, b), b)
        assert_same(place(batchla.solve_tridiagonal, *diagonals_of(ab), b), b)
    info = place(solve, np.zeros((2, 3, 4)), np.ones((4, 0)), return_info=True)[1]
    assert_array_equal(info, [1, 1])


def test_an_error_names_the_system():
    d = np.ones((3, 4))
    d[2, 1] = 0
    with pytest.raises(
        batchla.LinAlgError, match=r"1 of 3 .* d\[2\], whose pivot 2 is exactly zero"
    ):
        batchla.solve_tridiagonal(np.zeros(3), d, np.zeros(3), np.ones(4))


ONES = np.ones((5, 4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: batchla.solve_tridiagonal(ONES, ONES, ONES, ONES[0]),
            ValueError,
            r"dl .*\(\.\.\., 3\)",
        ),
        (lambda: batchla.solve_tridiagonal([], 1.0, [], [1.0]), ValueError, "one dimension"),
        (
            lambda: batchla.solve_tridiagonal(ONES[:, 1:], ONES, ONES[:, 1:], ONES),
            ValueError,
            "None",
        ),
        (lambda: solve(ONES, ONES[0]), ValueError, r"5 rows, but must have l \+ u \+ 1 = 3"),
        (lambda: solve(ONES, ONES[0], counts=(-1, 5)), ValueError, "not be negative"),
        (lambda: solve(ONES, ONES[0], counts=(2.0, 2)), TypeError, "pair of integers"),
        (lambda: solve(ONES, ONES[0], counts=4), TypeError, "pair of integers"),
        (
            lambda: solve(ONES[:4], ONES[1:].copy(), counts=(1, 2), out=ONES[:4]),
            ValueError,
            "overlap",
        ),
    ],
)
def test_error(call, error, message):
    with pytest.raises(error, match=message):
        call()
