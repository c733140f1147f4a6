"""General eigenproblems and Schur forms."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import GENERAL, each_of_sizes, each_tier
from support.general import (
    assert_eig,
    assert_eigenvalues,
    assert_pairs,
    assert_schur,
    companion,
    hard_families,
)
from support.matrices import gaussian
from support.places import CUSOLVER, DTYPES, GPU, SMALL_CARD
from support.results import assert_same
from support.teams import sample_of_sizes, team_sizes

import batchla
from batchla._backends.launchers.teams import EIG_TEAMS, EIGVALS_TEAMS


def each_size(teams):
    def sizes(backend, dtype):
        if backend.card:
            return sample_of_sizes(teams, dtype)
        if backend.name == "native":
            return team_sizes(teams, dtype)  # No card has room for the last team's largest.
        return [1, 2, 3, 4, 5, 8, 17, 33, 64] + [80, 170] * (backend.name == "lapack")

    return each_of_sizes(GENERAL, sizes)


every_size = each_size(EIG_TEAMS)
every_tier = each_tier(GENERAL, off_chip=False)


def batch_for(backend, n, dtype):
    """The emulator is slow, so its sizes share the families out."""
    return (
        hard_families(n, dtype)[n % 5 :: 5] if backend.card and n > 16 else hard_families(n, dtype)
    )


@every_size
def test_eig(backend, dtype, n):
    a = batch_for(backend, n, dtype)
    (w, v), info = backend.guarded(batchla.eig, a)
    assert_array_equal(info, 0)
    assert w.dtype == v.dtype == np.result_type(dtype, np.complex64)
    assert_eig(a, w, v)
    sizes = abs(v)
    assert (np.where(v.imag == 0, sizes, 0).max(axis=-2) > 0.999 * sizes.max(axis=-2)).all()


@each_size(EIGVALS_TEAMS)
def test_eigvals(backend, dtype, n):
    a = batch_for(backend, n, dtype)
    w, info = backend.guarded(batchla.eigvals, a)
    assert_array_equal(info, 0)
    assert_eigenvalues(a, w)
    if a.dtype.kind == "f":
        assert_pairs(w)


@every_size
def test_schur(backend, dtype, n):
    a = batch_for(backend, n, dtype)
    (t, z), info = backend.guarded(batchla.schur, a)
    assert_array_equal(info, 0)
    assert t.dtype == z.dtype == dtype
    assert_schur(a, t, z)


@pytest.mark.parametrize("n", [1, 3, 14])
def test_a_complex_form_of_a_real_matrix(place, dtype, n):
    a = hard_families(n, dtype)
    t, z = place.guarded(batchla.schur, a, output="complex")[0]
    assert t.dtype == z.dtype == np.result_type(dtype, np.complex64)
    assert_schur(a.astype(t.dtype), t, z)


@pytest.mark.parametrize(("place", "n"), [SMALL_CARD.param(46), GPU.param(300)])
def test_a_matrix_in_scratch_memory(place, n):
    a = np.eye(n, dtype="complex128") * np.arange(n) + np.triu(gaussian((2, n, n)), 1)
    a[:, 5:, 5:][:, : n // 3, : n // 3] += gaussian((n // 3, n // 3), "complex128")
    a[1, 3] *= 1e-9
    assert_eig(a, *place(batchla.eig, a))
    assert_schur(a, *place(batchla.schur, a))


@pytest.mark.gpu
@pytest.mark.parametrize("n", [1, 2, 5, 40, 170])
@pytest.mark.parametrize("dtype", DTYPES[:3])
def test_cusolver_is_checked(dtype, n):
    a = hard_families(n, dtype)[:: 1 + 2 * (n > 100)]
    a[1, 0, -1] = np.nan
    (w, v), info = CUSOLVER(batchla.eig, a, return_info=True)
    good = np.arange(len(a)) != 1
    assert_array_equal(info, good - 1)
    assert np.isnan(v[1]).all()
    assert_eig(a[good], w[good], v[good])
    assert_eigenvalues(a[-4:], CUSOLVER(batchla.eigvals, a[-4:]))


@pytest.mark.gpu
def test_one_large_cyclic_permutation(dtype):
    """cuSOLVER crashes on it in complex128."""
    a = np.roll(np.eye(300, dtype=dtype), 1, axis=0)[None]
    route = batchla.explain("eig", GPU.put(a)).backend
    assert route == ("native" if dtype == "complex128" else "cusolver")
    assert_eig(a, *GPU(batchla.eig, a))


def distance(w, expected):
    """From each expected value to the nearest that was found, relative to it."""
    return (abs(w[..., None] - expected).min(axis=-2) / abs(expected)).max()


@every_tier
def test_balancing_keeps_the_digits_of_the_values(backend, n, dtype):
    a, limits = gaussian((n, n), dtype), np.finfo(dtype)
    grades = np.exp2(np.linspace(0, limits.nmant, n).round()).astype(limits.dtype)
    scaled = np.stack([a * x / x[:, None] for x in (grades, grades[::-1])])
    expected = np.linalg.eigvals(a.astype(complex))
    assert distance(backend(batchla.eigvals, scaled), expected) < 100 * n * limits.eps
    assert distance(backend(batchla.eig, scaled).eigenvalues, expected) < 100 * n * limits.eps


def test_balancing_spans_the_whole_range(place):
    a = np.float32([[1, 1e30], [1e-30, 1]])
    assert_allclose(np.sort(place(batchla.eigvals, a).real), [0, 2], atol=1e-6)


@every_tier
def test_a_permuted_triangle_has_its_diagonal_exactly(backend, n):
    a, order = np.triu(gaussian((3, n, n)), 1) + np.diag(np.arange(n) // 3), np.argsort(gaussian(n))
    a[1], a[2] = a[1].T.copy(), a[2][order][:, order]
    for w in backend(batchla.eigvals, a), backend(batchla.schur, a).T.diagonal(0, 1, 2):
        assert_array_equal(np.sort(w), np.sort(a.diagonal(0, 1, 2)))


def test_the_roots_of_polynomials_keep_their_digits(place):
    roots = np.array([[1e-6, 1e-3, 1, 1e3], [1e-3, 2e-3, 3e-3, 4e-3], [1e3, 2e3, 3e3, 4e3]])
    found = place(batchla.eigvals, np.stack([companion(x) for x in roots]))
    assert_allclose(np.sort(found.real), roots, rtol=1e-11)


@every_tier
def test_the_ends_of_the_range(backend, n, dtype):
    limits = np.finfo(dtype)
    scales = np.array([limits.max / (16 * n), 64 * limits.tiny], limits.dtype)[:, None, None]
    a = gaussian((n, n), dtype) * scales
    assert_eig(a, *backend(batchla.eig, a))
    assert_schur(a, *backend(batchla.schur, a))


def test_a_pair_stays_complex_where_its_imaginary_part_underflows(place):
    a = np.float32([[2.4651906e-31, 2.8e-44, 2.8e-44]] * 3)[None]
    assert_eig(a, *place(batchla.eig, a))


def test_a_result_may_take_the_matrixs_place(place):
    a = gaussian((35, 5, 5), "complex64")
    for function, index in (batchla.eig, 1), (batchla.schur, 0):
        expected = place(function, a)
        out = [*place.put(tuple(np.empty_like(x) for x in expected))]
        out[index] = place.put(a.copy())
        function(out[index], out=tuple(out))
        assert_same(place.get(tuple(out)), expected)


def test_empty(place):
    for shape in (0, 3, 3), (4, 0, 0):
        a = np.ones(shape)
        assert_same(place(batchla.eig, a), (np.ones(shape[:2], complex), a.astype(complex)))
        assert_same(place(batchla.schur, a), (a, a))
        assert_same(place(batchla.schur, a, output="complex"), (a.astype(complex),) * 2)


def test_conventions_are_numpys_and_scipys():
    a = np.array([[1.0, -2, 0], [2, 1, 0], [0, 0, 7]])
    ours, theirs = batchla.eig(a), np.linalg.eig(a)
    assert ours._fields == theirs._fields
    assert_allclose(ours.eigenvalues, theirs.eigenvalues)
    assert_allclose(batchla.schur(a).T, scipy.linalg.schur(a)[0])
