"""Backward errors in LAPACK's units, for every matrix of a batch, computed in double precision."""

import numpy as np

LIMIT = 30


def widen(x):
    return np.asarray(x, np.result_type(x.dtype, np.float64))


def norm(x):
    return np.abs(x).sum(axis=-2).max(axis=-1, initial=0)


def scale_of(a):
    """A power of two near each matrix's size. Dividing by it keeps norms in range."""
    largest = np.abs(widen(a)).max(axis=(-2, -1), keepdims=True)
    return np.ldexp(1.0, np.frexp(largest)[1])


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
    assert_small(norm(q.mT.conj() @ q - np.eye(q.shape[-1])), np.ones(q.shape[:-2]), a)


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
