"""The condition estimate, alone and within solves, and solves from one triangle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_size, each_tier
from support.hostile import hostile
from support.matrices import (
    dominant,
    families,
    gaussian,
    hermitian_families,
    only_triangle,
    positive_families,
    right_hand_sides,
)
from support.places import BACKENDS
from support.ratios import (
    assert_inverts,
    assert_nan_where_failed,
    assert_solves,
    scale_of,
    widen,
)
from support.results import assert_same

import batchla
from batchla._backends.launchers.teams import CONDITION_TEAMS

PLAIN = [each for each in BACKENDS if not each.tiled]
every_tier = each_tier(PLAIN)


def true_rcond(a):
    scaled = widen(a) / scale_of(a)
    return 1 / np.linalg.cond(scaled, 1).real


def least_for(a):
    return float(np.finfo(a.dtype).eps) ** 0.4


@each_size(PLAIN, CONDITION_TEAMS)
def test_the_estimate(backend, dtype, n):
    a, expected = families(n, n, dtype)
    found, info = backend.guarded(batchla.rcond, a)
    assert found.dtype == np.finfo(dtype).dtype
    assert all(x in (None, y) for x, y in zip(expected, info, strict=True))
    assert_array_equal(found[info > 0], 0)
    true, noise = true_rcond(a), 4 * n * np.finfo(dtype).eps
    assert (found >= true * 0.99 - noise).all()
    assert (found <= 3 * true + noise).all()


@pytest.mark.parametrize("n", [2, 3, 6, 14, 40])
def test_the_estimate_is_seldom_off_by_three(place, dtype, n):
    count = (400 if place.card else 20_000) // n
    a = np.concatenate([hostile(2, count, n, n, dtype)[0], gaussian((count, n, n), dtype)])
    found, true = place(batchla.rcond, a), true_rcond(a)
    clear = true > 100 * n * np.finfo(dtype).eps
    assert (found[clear] > 0.9 * true[clear]).all()
    assert np.mean(found[clear] > 3 * true[clear]) < 0.003
    assert (found[~clear] < 2000 * n * np.finfo(dtype).eps).all()


@every_tier
def test_the_ends_of_the_range(backend, n, dtype):
    a, limits = dominant((n, n), dtype), np.finfo(dtype)
    a = (
        a
        / abs(a).max()
        * np.array([1, limits.max / 4, 2**12 * limits.tiny, np.nan], limits.dtype)[:, None, None]
    )
    found, info = backend(batchla.rcond, a, return_info=True)
    assert info.tolist() == [0, 0, 0, -1]
    assert_allclose(found, [found[0]] * 3 + [np.nan], rtol=0.2)


@every_tier
def test_a_solve_fails_just_where_the_estimate_is_too_small(backend, n, dtype):
    a = families(n, n, dtype)[0]
    b, (estimate, pivot) = right_hand_sides(a, 2), backend(batchla.rcond, a, return_info=True)
    expected = np.where((pivot == 0) & (estimate < least_for(a)), n + 1, pivot)
    assert {0, 1, n + 1} <= {*expected}
    x, info = backend.guarded(batchla.solve, a, b, rcond=least_for(a))
    inverse, its_info = backend.guarded(batchla.inv, a, rcond=least_for(a))
    assert_array_equal([info, its_info], [expected] * 2)
    for result in x, inverse:
        assert_nan_where_failed(result, info)
    assert_solves(a[info == 0], x[info == 0], b[info == 0])
    assert_inverts(a[info == 0], inverse[info == 0])


@pytest.mark.parametrize("n", [3, 14, 70])
@pytest.mark.parametrize("assume_a", ["gen", "pos", "sym", "her"])
def test_one_matrix_for_many_sides(place, n, assume_a):
    a = np.stack([np.eye(n), np.diag(np.geomspace(1, 1e-9, n))])[:, None]
    b = gaussian((3, n, 1))
    x, info = place(batchla.solve, a, b, assume_a=assume_a, rcond=1e-8, return_info=True)
    assert_array_equal(info, [[0] * 3, [n + 1] * 3])
    assert_array_equal(x, [b, b * np.nan])
    assert_allclose(place(batchla.solve, a, b, assume_a=assume_a), np.linalg.solve(a, b))


@every_tier
@pytest.mark.parametrize("assume_a", ["sym", "her"])
def test_a_solve_reads_one_triangle(backend, n, dtype, assume_a):
    a = hermitian_families(n, dtype)[:: 1 + 3 * (n > 100)]
    if assume_a == "sym":
        a = (np.tril(a) + np.tril(a, -1).mT) * (1j if a.dtype.kind == "c" else 1)
    b = right_hand_sides(a, 2)
    for lower in True, False:
        given = only_triangle(a, lower).astype(dtype)
        x, info = backend.guarded(batchla.solve, given, b, assume_a=assume_a, lower=lower)
        assert_nan_where_failed(x, info)
        assert (info == 0)[true_rcond(a) > least_for(a)].all()
        solved = np.isfinite(x).all(axis=(1, 2))
        assert_solves(a[solved], x[solved], b[solved])


@pytest.mark.parametrize("n", [3, 14, 70])
def test_a_positive_definite_solve_keeps_its_own_failures(place, n, dtype):
    a = positive_families(n, dtype)[0][:20]
    b, options = right_hand_sides(a, 1), {"assume_a": "pos", "lower": False, "return_info": True}
    given = only_triangle(a, False).astype(dtype)
    plain = place(batchla.solve, given, b, **options)[1]
    x, info = place(batchla.solve, given, b, rcond=least_for(a), **options)
    clear = ~np.isin(np.arange(20), [3, 4])  # Rounding decides whether those are definite.
    expected = np.where((plain == 0) & (true_rcond(a) < least_for(a) / 3), n + 1, plain)
    assert_array_equal(info[clear], expected[clear])
    assert_solves(a[info == 0], x[info == 0], b[info == 0])


def test_a_matrix_has_the_same_bits_whatever_its_neighbours(place):
    a = families(14, 14, "float32")[0]
    assert_same(np.stack([place(batchla.rcond, x) for x in a]), place(batchla.rcond, a))


def test_the_error_names_the_cause():
    a = np.stack([np.eye(2), [[1, 1], [1, 1 + 1e-12]]])
    with pytest.raises(batchla.LinAlgError, match=r"ill-conditioned; the first is a\[1\].*rcond"):
        batchla.inv(a, rcond=1e-8)
    assert_same(batchla.inv(a, rcond=0), batchla.inv(a))


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [(-1, ValueError, "negative"), (np.nan, ValueError, "finite"), ([1], TypeError, "one real")],
)
def test_a_wrong_threshold(value, error, message):
    with pytest.raises(error, match=f"solve: rcond must .*{message}"):
        batchla.solve(np.eye(2), np.ones(2), rcond=value)


def test_empty(place):
    a = np.ones((4, 0, 0))
    assert_same(place(batchla.inv, a, rcond=0.1), a)
    assert_same(place(batchla.solve, a, a, assume_a="sym"), a)
    with pytest.raises(batchla.LinAlgError, match="empty"):
        place(batchla.rcond, a)
