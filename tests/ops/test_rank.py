"""Least squares, pseudoinverses and ranks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import SPECTRAL, each_of, each_shape, each_size, spectral_tiers
from support.matrices import families, gaussian, hermitian_families, only_triangle, right_hand_sides
from support.ratios import (
    assert_pseudoinverse,
    assert_shortest_solution,
    assert_singular_values,
    cutoff,
    truncated,
)
from support.results import assert_same

import batchla
from batchla._backends.launchers.teams import SVD_TEAMS

SHAPES = [(1, 1), (3, 3), (6, 3), (3, 5), (16, 8), (20, 13), (13, 20), (40, 40), (70, 33), (500, 6)]


def check_lstsq(backend, a, columns, compute_s):
    b = right_hand_sides(a, columns)
    b[~a.any(axis=(1, 2))] = 1
    result, info = backend.guarded(batchla.lstsq, a, b, rcond=cutoff(a), compute_s=compute_s)
    assert not info.any()
    assert_shortest_solution(a, b, result, cutoff(a))
    if compute_s:
        assert_singular_values(a, result.singular_values)
    else:
        assert result.singular_values is None


@each_size(SPECTRAL, SVD_TEAMS, vendor_sizes=[2, 16, 33])
def test_lstsq(backend, dtype, n):
    check_lstsq(backend, families(2 * n if backend.name != "simd" else n, n, dtype)[0], 1, False)


@each_shape(SPECTRAL, SHAPES)
def test_lstsq_with_singular_values(backend, dtype, m, n):
    check_lstsq(backend, families(m, n, dtype)[0], 3, True)


@spectral_tiers
@pytest.mark.parametrize("columns", [7, 32, 33])
def test_many_right_hand_sides(backend, n, columns):
    check_lstsq(backend, families(n, n, "float64")[0], columns, False)


@each_shape(SPECTRAL, SHAPES[2:-1])
def test_pinv_and_matrix_rank(backend, dtype, m, n):
    a = families(m, n, dtype)[0]
    assert_pseudoinverse(a, backend.guarded(batchla.pinv, a, rcond=cutoff(a))[0], cutoff(a))
    _, expected, _, clear = truncated(a, cutoff(a))
    rank, _ = backend.guarded(batchla.matrix_rank, a, rtol=cutoff(a))
    assert_same(rank[clear], expected[clear])


@spectral_tiers
def test_hermitian(backend, n):
    a = hermitian_families(n, "complex128")
    lower, options = only_triangle(a, lower=True), {"rtol": cutoff(a), "hermitian": True}
    assert_pseudoinverse(a, backend(batchla.pinv, lower, **options), cutoff(a))
    _, expected, _, clear = truncated(a, cutoff(a))
    assert_same(backend(batchla.matrix_rank, lower, **options)[clear], expected[clear])


@each_of("backend", SPECTRAL)
@pytest.mark.parametrize("compute_s", [False, True])
def test_the_numbers_one_to_nine(backend, dtype, compute_s):
    a, b = np.arange(1, 10).reshape(3, 3), np.array([1, 0, 2])
    x, residuals, rank, _ = backend(
        batchla.lstsq, a.astype(dtype), b.astype(dtype), compute_s=compute_s
    )
    assert rank == 2
    assert_allclose(x, np.linalg.lstsq(a, b)[0], atol=1e-5)
    assert_allclose(residuals, [1.5], rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_deficiency_that_the_diagonal_of_r_hides(place, dtype):
    a, b = np.eye(64) - np.triu(np.ones((64, 64)), 1), gaussian(64)
    x, _, rank, _ = place(batchla.lstsq, a.astype(dtype), b.astype(dtype), compute_s=False)
    assert rank == 63
    assert_allclose(x, np.linalg.lstsq(a, b)[0], atol=1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n", [3, 14])
def test_default_cutoffs(place, n):
    a = np.eye(n) * np.ones((3, 1, 1))
    a[:, -1, -1] = n * np.finfo("float32").eps * np.array([0.9, 1.1, 1.1 * 2**-29])
    for dtype, ranks in ("float32", [n - 1, n, n - 1]), ("float64", [n, n, n]):
        cast, b = a.astype(dtype), np.ones(n, dtype)
        assert place(batchla.matrix_rank, cast).tolist() == ranks
        assert place(batchla.lstsq, cast, b, compute_s=False).rank.tolist() == ranks
        assert (place(batchla.pinv, cast, rtol=None)[:, -1, -1] != 0).tolist() == [
            r == n for r in ranks
        ]
    a[:, -1, -1] = 0.9e-15, 1.1e-15, 1.2e-16
    assert_allclose(place(batchla.pinv, a), np.linalg.pinv(a))
    assert place(batchla.lstsq, a, np.ones(n), rcond=-1).rank.tolist() == [n] * 3


def test_tolerances_broadcast(place):
    a = np.diag([8.0, 4.0, 2.0, 1.0]).astype("float32") * np.ones((3, 1, 1), "float32")
    tolerances = np.array([[0.1, 0.3, 0.6], [3, 0.2, 0]])
    for function, keyword in ("pinv", "rcond"), ("matrix_rank", "tol"), ("matrix_rank", "rtol"):
        result = place(getattr(batchla, function), a, **{keyword: place.put(tolerances)})
        assert_same(result, getattr(np.linalg, function)(np.array([a, a]), **{keyword: tolerances}))
    assert place(batchla.matrix_rank, a, tol=np.array(3)).tolist() == [2] * 3


@pytest.mark.parametrize(("m", "n"), [(6, 3), (80, 70)])
def test_one_matrix_against_many_bs(place, m, n):
    a, b = gaussian((2, 1, m, n)), gaussian((50, m, 1), seed=1)
    a[1, 0, :, 0] = a[1, 0, :, 1]
    x, residuals, rank, s = place(batchla.lstsq, a, b)
    assert_allclose(x, np.linalg.pinv(a, 1e-12) @ b, atol=1e-11)
    assert_allclose(residuals, ((a @ x - b) ** 2).sum(axis=-2))
    assert_array_equal(rank.T, [[n, n - 1]] * 50)
    assert_allclose(s, np.broadcast_to(np.linalg.svdvals(a), s.shape), atol=1e-12)


@spectral_tiers
def test_a_column_of_b_that_is_not_finite_spoils_no_other(backend, n):
    a, b = gaussian((2, n, n)), gaussian((2, n, 3))
    a[1, :, 0] = 0
    expected = backend(batchla.lstsq, a, b)
    b[:, 1, 1] = np.inf
    result = backend(batchla.lstsq, a, b)
    assert_array_equal(result.solution[..., ::2], expected.solution[..., ::2])
    assert not np.isfinite(result.solution[..., 1]).all(axis=-1).any()


def test_the_rank_of_a_vector(place):
    assert [place(batchla.matrix_rank, np.array(x)) for x in ([0.0, 2.0], [0.0, 0.0])] == [1, 0]


def test_an_earlier_result_as_out():
    a, b = gaussian((4, 5, 3)), gaussian((4, 5, 1))
    result = batchla.lstsq(a, b, compute_s=False)
    expected = batchla.lstsq(a, -b, compute_s=False)
    batchla.lstsq(a, -b, compute_s=False, out=result)
    assert_same(result, expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: batchla.pinv(a, 0.1, rtol=0.1), ValueError, "rcond or rtol, not both"),
        (lambda a: batchla.matrix_rank(a, 0.1, rtol=0.1), ValueError, "tol or rtol, not both"),
        (lambda a: batchla.pinv(a, np.nan), ValueError, "rcond must not be NaN"),
        (lambda a: batchla.pinv(a, 1j), TypeError, "rcond has dtype complex128, but must be real"),
        (lambda a: batchla.pinv(a, [1, 2]), ValueError, "does not broadcast"),
        (lambda a: batchla.pinv(a, hermitian=True), batchla.LinAlgError, "must be square"),
        (lambda a: batchla.lstsq(a, a, [0.1]), TypeError, "rcond must be None or a real number"),
        (lambda a: batchla.lstsq(a, a[..., 0]), ValueError, r"pass b\[..., None\]"),
    ],
)
def test_wrong_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((4, 3, 2)))


@pytest.mark.parametrize("name", ["matrix_rank", "pinv"])
def test_many_tolerances_share_one_decomposition(name):
    a, tolerances = gaussian((100, 100)), np.geomspace(1e-3, 0.9, 300)
    expected = getattr(np.linalg, name)(np.broadcast_to(a, (300, 100, 100)), rtol=tolerances)
    assert_allclose(getattr(batchla, name)(a, rtol=tolerances), expected, atol=1e-10)


@pytest.mark.parametrize("hermitian", [False, True])
@pytest.mark.parametrize(
    ("tolerances", "ranks"),
    [
        ({"atol": 0.5}, [2, 3]),
        ({"atol": 1e-20}, [4, 4]),  # It turns the default relative one off.
        ({"atol": 0.0}, [3, 3]),
        ({"atol": 0.5, "rtol": 1e-3}, [2, 2]),
        ({"atol": 5.0, "rtol": 1e-3}, [1, 2]),
        ({"atol": np.array([0.5, 0])}, [2, 3]),
        ({"atol": np.array([1e-20, 2e5])}, [4, 0]),
        ({"atol": np.array([5, 0.0]), "rtol": 1e-6}, [1, 3]),
        ({"atol": 0.5, "rtol": np.array([0, 0.5])}, [2, 1]),
        ({"atol": np.array([0.5, 0]), "rtol": np.array([0.5, 1e-3])}, [1, 2]),
    ],
)
def test_the_larger_of_two_tolerances_holds(place, dtype, hermitian, tolerances, ranks):
    values = np.array([[100, 1, 0.01, 1e-17], [1e5, 1e3, 10, 1e-14]])
    a = (values[..., None] * np.eye(4)).astype(dtype)
    options = {key: x if np.isscalar(x) else place.put(x) for key, x in tolerances.items()}
    assert place(batchla.matrix_rank, a, hermitian=hermitian, **options).tolist() == ranks
    kept = np.where(np.arange(4) < np.array(ranks)[:, None], 1 / values, 0)
    found = place(batchla.pinv, a, hermitian=hermitian, **options)
    assert_allclose(found, kept[..., None] * np.eye(4), rtol=1e-6)


def test_one_matrix_with_many_absolute_tolerances(place):
    a, atol = np.diag([4.0, 2.0]), place.put(np.array([1.0, 3.0]))
    assert_allclose(place(batchla.pinv, a, atol=atol), [np.diag([0.25, 0.5]), np.diag([0.25, 0])])


def test_wrong_absolute_tolerances():
    with pytest.raises(ValueError, match="give tol or atol, not both"):
        batchla.matrix_rank(np.eye(2), 1.0, atol=1.0)
    with pytest.raises(ValueError, match="atol must not be NaN"):
        batchla.pinv(np.eye(2), atol=np.nan)
