"""Roots, powers, logarithms and exponentials of Hermitian matrices."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from support.cases import SPECTRAL, each_size, spectral_tiers
from support.functions import assert_as_good_as, composed, exact_function
from support.matrices import (
    gaussian,
    hermitian,
    hermitian_families,
    only_triangle,
    positive_families,
)
from support.ratios import assert_small, norm, scale_of, widen

import batchla
from batchla._backends.launchers.teams import FUNCTION_TEAMS


def power(p):
    return functools.partial(batchla.powmh, p=p), lambda w: w**p, lambda w: p * w ** (p - 1)


# batchla's function, the real function, and that one's derivative.
FUNCTIONS = {
    "sqrt": (batchla.sqrtmh, *power(0.5)[1:]),
    "log": (batchla.logmh, np.log, np.reciprocal),
    "exp": (batchla.expmh, np.exp, np.exp),
    **{f"power {p:.2}": power(p) for p in (-0.5, 1 / 3, -0.7, 1.0)},
}


def assert_function(name, a, x):
    """One eigenvalue's error can be all of SciPy's, and tiny by luck, so it gets several orders."""
    _, function, derivative = FUNCTIONS[name]
    peers = [
        np.roll(composed(np.roll(a, k, (1, 2)), function), -k, (1, 2))
        for k in range(min(a.shape[-1], 4))
    ]
    assert (x == x.mT.conj()).all()
    assert_as_good_as(x, exact_function(a, function, derivative), *peers)


def definite(n, dtype):
    """Those of the positive families that rounding leaves so, and the identity's neighbours."""
    a, expected = positive_families(n, dtype)
    steps = hermitian(np.sign(gaussian((2, n, n)))) * np.finfo(dtype).eps
    a = np.delete(a, [7, *(i for i, info in enumerate(expected) if info != 0)], axis=0)
    cases = np.concatenate([[np.eye(n), np.eye(n) + steps[0], np.eye(n) * (1 + steps[1])], a[1:]])
    return cases[: 14 if n > 40 else None].astype(dtype)


@each_size(SPECTRAL, FUNCTION_TEAMS, [1, 2, 8, 33, 129])
def test_inverse_roots(backend, dtype, n):
    a = definite(n, dtype)
    x, info = backend.guarded(batchla.powmh, only_triangle(a, lower=True), p=-0.5)
    assert not info.any()
    assert_function("power -0.5", a, x)


@spectral_tiers
def test_the_mean_error_from_one_small_eigenvalue_is_like_scipys(backend, n, dtype):
    """For 3% to 5% of these, SciPy's error is 30 times its own in another order. A mean is not."""
    q = np.linalg.qr(gaussian((16 if backend.card else 200, n, n), dtype))[0]
    a = hermitian(q * np.append(2.0**-12, np.ones(n - 1)) @ q.mT.conj()).astype(dtype)
    function, *real = FUNCTIONS["power -0.5"]
    exact = exact_function(a, *real)
    ours, theirs = (norm(x - exact).mean() for x in (backend(function, a), composed(a, real[0])))
    assert ours < 10 * theirs


@spectral_tiers
@pytest.mark.parametrize("name", ["sqrt", "log", "power 0.33", "power -0.7", "power 1.0"])
def test_functions_of_definite_matrices(backend, n, dtype, name):
    a = definite(n, dtype)
    # Near the identity a logarithm is as small as the eigenvalues' errors, which are tested below.
    a = a[[0, *range(3, 6), *range(7, len(a))]] if name == "log" else a
    assert_function(name, a, backend(FUNCTIONS[name][0], a))


@spectral_tiers
def test_logarithms_beside_the_identity(backend, n, dtype):
    a = definite(n, dtype)[:3]
    assert_small(norm(backend(batchla.logmh, a) - (widen(a) - np.eye(n))), np.ones(3), a)


@spectral_tiers
def test_exponentials(backend, n, dtype):
    a = hermitian_families(n, dtype)
    a = a[norm(a) < 80]
    assert_function("exp", a, backend(batchla.expmh, only_triangle(a, lower=False), UPLO="U"))


@spectral_tiers
def test_the_nearest_semidefinite_matrix(backend, n, dtype):
    a = hermitian_families(n, dtype)
    expected = composed(widen(a) / scale_of(a), lambda w: np.maximum(w, 0))
    error = widen(backend(batchla.powmh, a, p=1, floor=0)) / scale_of(a) - expected
    assert_small(norm(error), norm(widen(a) / scale_of(a)), a)


@spectral_tiers
def test_roots_of_semidefinite_covariances(backend, n, dtype):
    samples = gaussian((37, n, n - 1), dtype) * (np.arange(n - 1) < np.arange(37)[:, None, None])
    a = hermitian(samples @ samples.mT.conj())
    root = widen(backend(batchla.sqrtmh, a))
    assert_small(norm(root @ root - a), norm(a), a)


@pytest.mark.not_emulated
def test_covariances_of_images(place):
    images = load_digits().images.astype("float32") / 7
    a = images @ images.mT
    root = widen(place(batchla.sqrtmh, a))
    assert_small(norm(root @ root - a), norm(a), a)


@spectral_tiers
@pytest.mark.parametrize("p", [0, 2, 3, -1, -2])
def test_whole_powers_take_negative_values(backend, n, p):
    q = np.linalg.qr(gaussian((5, n, n)))[0]
    a = q * np.linspace(1, 2, n) * (-1) ** np.arange(n) @ q.mT
    assert_allclose(backend(batchla.powmh, a, p=p), np.linalg.matrix_power(a, p), atol=1e-12)


@spectral_tiers
@pytest.mark.parametrize(
    ("function", "options", "fails"),
    [
        (batchla.sqrtmh, {}, "01000"),
        (batchla.logmh, {}, "01110"),
        (batchla.logmh, {"floor": 1e-3}, "00000"),
        (batchla.logmh, {"floor": 0}, "01110"),
        (batchla.powmh, {"p": 1.5}, "01000"),
        (batchla.powmh, {"p": -0.5}, "01110"),
        (batchla.powmh, {"p": -1}, "00100"),
        (batchla.powmh, {"p": 0.5, "floor": -1}, "01000"),
    ],
)
def test_the_domain(backend, n, function, options, fails):
    a = np.tile(np.eye(n), (5, 1, 1))
    a[1:, 1, 1] = -1e-9, 0, -1e-15, 1e-9
    if backend.name == "cusolver":  # It is given a matrix that has been perturbed.
        a, fails = a[[0, 1, 4]], fails[:2] + fails[4]
    x, info = backend(function, a, return_info=True, **options)
    assert info.tolist() == [int(failed) * (n + 1) for failed in fails]
    assert np.isnan(x[info != 0]).all()
    assert np.isfinite(x[info == 0]).all()


@spectral_tiers
def test_an_eigenvalue_that_overflows_is_a_failure(backend, n):
    a = np.full((n, n), np.finfo(float).max / 2)
    assert backend(batchla.powmh, a, p=-0.5, floor=1, return_info=True)[1] == n + 1


def test_the_error_names_the_matrix_and_the_remedy(place):
    with pytest.raises(batchla.LinAlgError, match=r"(?s)1 of 2 .* domain; .* a\[1\].* pass floor"):
        place(batchla.logmh, np.array([np.eye(3), -np.eye(3)]))


def test_the_result_may_overwrite_the_matrix(place):
    for n in 3, 14, 40:
        a = definite(n, "float64")
        held = place.put(a.copy())
        batchla.sqrtmh(held, out=held)
        assert_array_equal(place.get(held), place(batchla.sqrtmh, a))


def test_wrong_numbers_are_refused():
    a = np.eye(2)
    assert_array_equal(batchla.powmh(2 * a, np.array(2), floor=np.float32(3)), 9 * a)
    for p in np.nan, np.inf:
        with pytest.raises(ValueError, match="powmh: p must be finite"):
            batchla.powmh(a, p)
    with pytest.raises(ValueError, match="sqrtmh: floor must be finite"):
        batchla.sqrtmh(a, floor=np.nan)
    for p in 1j, "2", np.ones(1), None:
        with pytest.raises(TypeError, match="p must be one real number"):
            batchla.powmh(a, p)
