"""Hermitian eigenproblems with a second, positive definite matrix."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import SPECTRAL, each_size, spectral_tiers
from support.matrices import (
    dominant,
    gaussian,
    hermitian,
    hermitian_families,
    only_triangle,
    positive_families,
)
from support.places import OFF_CHIP
from support.ratios import LIMIT, assert_small, norm, scale_of, widen
from support.results import assert_same

import batchla
from batchla._backends.launchers.teams import FUNCTION_TEAMS


def eigh(a, b, **options):
    return batchla.eigh(a, b=b, **options)


def eigvalsh(a, b, **options):
    return batchla.eigvalsh(a, b=b, **options)


def errors(a, b, w, v):
    """Of the equation, over |A| |V|, and of the vectors' normalisation."""
    scaled, v = widen(a) / scale_of(a), widen(v)
    residual = norm(scaled @ v - widen(b) @ v * (w[..., None, :] / scale_of(a)))
    size = norm(scaled) * norm(v)
    return residual / np.where(size, size, 1), norm(v.mT.conj() @ b @ v - np.eye(a.shape[-1]))


def assert_eigenpairs(a, b, w, v):
    assert (np.diff(w) >= 0).all()
    for error in errors(a, b, w, v):
        assert_small(error, np.ones_like(error), a)


def near_identity(shape, dtype):
    return hermitian(dominant(shape, dtype, 1)) / (4 * shape[-1])


@each_size(SPECTRAL, FUNCTION_TEAMS, [1, 2, 8, 33, 129])
def test_a_well_conditioned_b(backend, dtype, n):
    a = hermitian_families(n, dtype)
    b = near_identity(a.shape, dtype)
    result, info = backend.guarded(eigh, *(only_triangle(x, lower=True) for x in (a, b)))
    assert not info.any()
    assert_eigenpairs(a, b, *result)


@pytest.mark.not_emulated
def test_a_large_problem_by_its_default_route(place, dtype):
    a, b = (
        hermitian(gaussian((3, OFF_CHIP, OFF_CHIP), dtype)),
        near_identity((OFF_CHIP,) * 2, dtype),
    )
    assert_eigenpairs(a, b, *place(eigh, a, b))


@spectral_tiers
def test_any_b_beside_scipy(backend, n, dtype):
    b, expected = positive_families(n, dtype)
    a = hermitian(gaussian(b.shape, dtype, 2)) * scale_of(b).astype(dtype)
    (w, v), info = backend(eigh, a, b, return_info=True)
    known = [code is not None for code in expected]
    assert info[known].tolist() == [code and n + code for code in expected if code is not None]
    assert np.isnan(w[info != 0]).all()
    assert np.isnan(v[info != 0]).all()
    # With this grading, rounding alone decides how wrong either library is.
    a, b, w, v = (
        x[[code == 0 and i not in (0, 7) for i, code in enumerate(expected)]] for x in (a, b, w, v)
    )
    peers = map(np.array, zip(*map(scipy.linalg.eigh, a, b), strict=True))
    for error, peer in zip(errors(a, b, w, v), errors(a, b, *peers), strict=True):
        assert (error < LIMIT * np.maximum(peer, n * np.finfo(dtype).eps / 2)).all()


@spectral_tiers
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_values_alone_and_the_upper_triangles(backend, n, dtype):
    a, b = hermitian(gaussian((5, n, n), dtype)), near_identity((5, n, n), dtype)
    given = [only_triangle(x, lower=False) for x in (a, b)]
    for x in given * (dtype == "complex64"):
        x.imag[:, range(n), range(n)] = np.nan
    w, v = backend(eigh, *given, UPLO="U")
    assert_eigenpairs(a, b, w, v)
    assert_small(np.abs(backend(eigvalsh, *given, UPLO="U") - w).max(axis=-1), norm(a), a)


@spectral_tiers
def test_either_matrix_may_be_shared(backend, n):
    a, b = hermitian(gaussian((2, 1, n, n))), near_identity((3, n, n), "float32")
    whole = [np.array(x, float) for x in np.broadcast_arrays(a, b)]
    assert_eigenpairs(*whole, *backend(eigh, a, b))
    assert_allclose(backend(eigvalsh, a, b), backend(eigh, *whole)[0], atol=1e-12)


@spectral_tiers
def test_either_matrix_may_fail(backend, n):
    a, b = hermitian(gaussian((4, n, n))), near_identity((4, n, n), "float64")
    a[0, -1, 0], b[1, -1, 1], b[2, 1, 1] = np.inf, np.nan, -1
    w, info = backend(eigvalsh, a, b, return_info=True)
    assert info.tolist() == [-1, -1, n + 2, 0]
    assert_array_equal(np.isnan(w).all(axis=-1), info != 0)
    with pytest.raises(batchla.LinAlgError, match=r"not finite; the first is a\[0\] or b\[0\]"):
        backend(eigvalsh, a, b)
    with pytest.raises(batchla.LinAlgError, match=r"definite; the first is b\[0\], .* order 2 "):
        backend(eigvalsh, a[3], b[2:])


@pytest.mark.parametrize("which", [0, 1])
def test_vectors_may_overwrite_either_matrix(place, which):
    for n in 3, 14, 40:
        given = hermitian(gaussian((5, n, n))), near_identity((5, n, n), "float64")
        *held, values = place.put((*(x.copy() for x in given), np.empty((5, n))))
        eigh(*held, out=(values, held[which]))
        assert_same(place.get((values, held[which])), place(eigh, *given))


def test_b_must_match():
    with pytest.raises(
        ValueError, match=r"eigh: b has shape \(2, 2\), but must have shape \(..., 3, 3\)"
    ):
        batchla.eigh(np.eye(3), b=np.eye(2))
