"""Backward errors in LAPACK's units, for every matrix of a batch, computed in double precision."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import batchla

from .results import arrays_of

LIMIT = 30


def widen(x):
    return np.asarray(x, np.result_type(x.dtype, np.float64))


def norm(x):
    return np.abs(x).sum(axis=-2).max(axis=-1, initial=0)


def scale_of(a):
    """A power of two near each matrix's size. Dividing by it keeps norms in range."""
    largest = np.abs(widen(a)).max(axis=(-2, -1), keepdims=True)
    return np.ldexp(1.0, np.maximum(np.frexp(largest)[1], -1022))


def assert_small(error, size, a):
    bound = max(a.shape[-2:]) * size * np.finfo(a.dtype).eps / 2
    passed = (error < LIMIT * bound) | (error == 0)
    assert passed.all(), f"matrices {np.argwhere(~passed).tolist()}: {(error / bound)[~passed]}"


def assert_factors(a, factors):
    """Multiply the packed factors out, without the library's `unpack`."""
    (m, n), r, scale = a.shape[-2:], min(a.shape[-2:]), scale_of(a)
    assert ((factors.pivots >= np.arange(r)) & (factors.pivots < m)).all()
    lower = np.tril(widen(factors.lu)[..., :r], -1) + np.eye(m, r)
    upper = np.triu(widen(factors.lu)[..., :r, :]) / scale
    permuted, batch = widen(a) / scale, np.arange(len(a))
    for k, pivot in enumerate(factors.pivots.T):
        permuted[batch, k], permuted[batch, pivot] = permuted[batch, pivot], permuted[:, k].copy()
    assert factors.lu.shape[-2:] == (m, n)
    assert_small(norm(lower @ upper - permuted), norm(permuted), a)


def assert_cholesky(a, factor, upper):
    lower = widen(factor).mT.conj() if upper else widen(factor)
    diagonal = lower.diagonal(axis1=-2, axis2=-1)
    assert (np.triu(lower, 1) == 0).all()
    assert ((diagonal.real > 0) & (diagonal.imag == 0)).all()
    scale = scale_of(a)
    scaled, lower = widen(a) / scale, lower / np.sqrt(scale)
    assert_small(norm(lower @ lower.mT.conj() - scaled), norm(scaled), a)


def assert_qr(a, q, r):
    scale, q = scale_of(a), widen(q)
    assert (np.tril(r, -1) == 0).all()
    assert (r.diagonal(axis1=-2, axis2=-1).imag == 0).all()
    assert_small(norm(q @ (widen(r) / scale) - widen(a) / scale), norm(widen(a) / scale), a)
    assert_orthonormal(q, a)


def q_of(factors, tau, cols):
    """Multiply packed reflectors out, without the library."""
    m, r = factors.shape[-2], tau.shape[-1]
    q = np.tile(np.eye(m, cols, dtype=widen(tau).dtype), (*tau.shape[:-1], 1, 1))
    vectors = np.tril(widen(factors)[..., :r], -1) + np.eye(m, r)
    for k in reversed(range(r)):
        v, corner = vectors[..., k:, k, None], q[..., k:, k:]
        corner -= tau[..., k, None, None] * v * (v.mT.conj() @ corner)
    return q


def assert_reflectors(a, factors, tau):
    r = tau.shape[-1]
    assert_qr(a, q_of(factors, tau, r), np.triu(factors[..., :r, :]))


def assert_qr_matches_the_host(place, a):
    """Element by element, and so with LAPACK's signs."""
    tolerance = 30 * np.finfo(a.dtype).eps
    for function in batchla.qr, batchla.qr_factor:
        found, expected = place.guarded(function, a)[0], function(widen(a))
        for x, y in zip(arrays_of(found), arrays_of(expected), strict=True):
            assert_allclose(x, y, atol=tolerance * max(np.abs(y).max(), 1))


def assert_least_squares(a, x, b):
    """The residual is orthogonal to the matrix's columns."""
    x, b, scaled = widen(x), widen(b) / scale_of(a), widen(a) / scale_of(a)
    error = norm(scaled.mT.conj() @ (b - scaled @ x))
    assert_small(error, norm(scaled.mT) * (norm(scaled) * norm(x) + norm(b)), a)


def assert_solves(a, x, b):
    scale = scale_of(a)
    scaled = widen(a) / scale
    assert_small(norm(widen(b) / scale - scaled @ widen(x)), norm(scaled) * norm(widen(x)), a)


def assert_inverts(a, x):
    scale, identity = scale_of(a), np.eye(a.shape[-1])
    scaled, x = widen(a) / scale, widen(x) * scale
    error = np.minimum(norm(identity - x @ scaled), norm(identity - scaled @ x))
    assert_small(error, norm(scaled) * norm(x), a)


def assert_info(info, expected):
    known = [code is not None for code in expected]
    assert info[known].tolist() == [code for code in expected if code is not None]
    assert (info >= 0).all()


def assert_nan_where_failed(x, info):
    assert np.isnan(x[info != 0]).all()


def transposed(a, trans):
    return {"N": a, "T": a.mT, "C": a.mT.conj()}[trans]


def assert_orthonormal(q, a):
    q = widen(q)
    assert_small(norm(q.mT.conj() @ q - np.eye(q.shape[-1])), np.ones(q.shape[:-2]), a)


def assert_values(values, expected, a):
    """By Weyl's theorem, a backward error bounds the error of each value."""
    assert values.dtype == np.finfo(a.dtype).dtype
    error = np.abs(values / scale_of(a)[..., 0] - expected).max(axis=-1)
    assert_small(error, np.abs(expected).max(axis=-1), a)


def assert_singular_values(a, s):
    assert (np.diff(s) <= 0).all()
    assert (s >= 0).all()
    assert_values(s, np.linalg.svdvals(widen(a) / scale_of(a)), a)


def assert_svd(a, u, s, vh):
    assert_singular_values(a, s)
    assert_triplets(a, u, s, vh)


def assert_triplets(a, u, s, vh):
    """This needs no reference, whose own values can be 30 n u off where they cluster."""
    r, scale = s.shape[-1], scale_of(a)
    assert (np.diff(s, append=0) <= 0).all()
    product = widen(u)[..., :r] * (s[..., None, :] / scale) @ vh[..., :r, :]
    assert_small(norm(product - widen(a) / scale), norm(widen(a) / scale), a)
    assert_orthonormal(u, a)
    assert_orthonormal(vh.mT, a)


def assert_eigenvalues(a, w):
    assert (np.diff(w) >= 0).all()
    assert_values(w, np.linalg.eigvalsh(widen(a) / scale_of(a)), a)


def assert_eigh(a, w, v):
    scale = scale_of(a)
    assert_eigenvalues(a, w)
    product = widen(v) * (w[..., None, :] / scale) @ v.mT.conj()
    assert_small(norm(product - widen(a) / scale), norm(widen(a) / scale), a)
    assert_orthonormal(v, a)


def cutoff(a):
    """Far enough above rounding errors that they decide no rank."""
    return 8 * max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)


def truncated(a, rcond):
    """Return NumPy's pseudoinverses of the scaled matrices, their ranks and condition numbers, and
    which matrices have no singular value near the cutoff."""
    scaled = widen(a) / scale_of(a)
    s = np.linalg.svdvals(scaled)
    least = rcond * s[..., :1]
    clear = ((s > 3 * least) | (s <= least / 3)).all(axis=-1)
    kept = np.where(s > least, s, np.inf).min(axis=-1)
    return np.linalg.pinv(scaled, rcond), (s > least).sum(axis=-1), s[..., 0] / kept, clear


def assert_pseudoinverse(a, x, rcond):
    expected, _, condition, clear = truncated(a, rcond)
    error = norm(widen(x) * scale_of(a) - expected)
    assert_small(error[clear], (condition * norm(expected))[clear], a)


def assert_shortest_solution(a, b, result, rcond):
    inverse, rank, condition, clear = truncated(a, rcond)
    scale, x = scale_of(a), widen(result.solution)
    scaled, b = widen(a) / scale, widen(b) / scale
    assert_array_equal(result.rank[clear], rank[clear])
    error = norm(x - inverse @ b)
    assert_small(error[clear], (condition * norm(inverse) * norm(b))[clear], a)
    full = result.rank == min(a.shape[-2:])
    assert_least_squares(scaled[full].astype(a.dtype), x[full], b[full])

    # The squares of the most extreme scales are out of range.
    plain = np.abs(np.log2(scale[..., 0, 0])) < 20
    lengths = np.linalg.norm(b - scaled @ x, axis=-2)
    error = np.abs(np.sqrt(result.residuals[plain]) / scale[plain][..., 0] - lengths[plain])
    assert_small(error.max(axis=-1), (norm(scaled) * norm(x) + norm(b))[plain], a)
