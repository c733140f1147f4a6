"""Matrix functions in extended precision, and errors beside SciPy's in the working precision."""

import numpy as np
import scipy.linalg

from .ratios import LIMIT, assert_orthonormal, assert_small, norm, scale_of, widen


def extend(x):
    return np.asarray(x, np.result_type(x.dtype, np.longdouble if is_double(x) else np.float64))


def is_double(x):
    return np.finfo(x.dtype).bits == 64


def exact_expm(a):
    """Of one matrix. It holds X - I while the diagonal is near 1, to keep its digits."""
    a, identity = extend(a), np.eye(len(a))
    squarings = max(int(np.frexp(norm(a))[1]) + 4, 0)
    a, x = a / a.real.dtype.type(2) ** squarings, 0 * a
    for degree in range(12, 0, -1):
        x = a @ (identity + x) / degree
    while squarings and np.abs(x.diagonal()).max() < 0.5:
        x, squarings = 2 * x + x @ x, squarings - 1
    return np.linalg.matrix_power(identity + x, 2**squarings)


def exact_function(a, function, derivative):
    """Of Hermitian matrices. A step of the first order corrects the eigenvectors."""
    v = np.linalg.eigh(widen(a) / scale_of(a))[1].astype(extend(a).dtype)
    v = v @ (3 * np.eye(a.shape[-1]) - v.mT.conj() @ v) / 2
    nearly_diagonal = v.mT.conj() @ extend(a) @ v
    w = nearly_diagonal.diagonal(axis1=-2, axis2=-1).real[..., None]
    values, is_close = function(w), np.abs(w - w.mT) <= 1e-8 * np.abs(w)
    slopes = np.where(
        is_close, derivative(w), (values - values.mT) / np.where(is_close, 1, w - w.mT)
    )
    inner = np.where(np.eye(a.shape[-1], dtype=bool), values, slopes * nearly_diagonal)
    return v @ inner @ v.mT.conj()


def composed(a, function):
    w, v = map(np.array, zip(*(scipy.linalg.eigh(x, driver="evd") for x in a), strict=True))
    return v * function(w)[..., None, :] @ v.mT.conj()


def assert_as_good_as(x, exact, *peers):
    """The error is below 30 times the larger of the peer's and of n u."""
    size = norm(exact)
    error, peers = norm(x - exact), np.max([norm(peer - exact) for peer in peers], axis=0)
    roundoff = x.shape[-1] * np.finfo(x.dtype).eps / 2 * size
    assert np.median(peers[size > 0] / roundoff[size > 0]) < 1000, "The reference is wrong."
    bound = np.fmax(peers, roundoff)
    passed = (error < LIMIT * bound) | (error == 0)
    assert passed.all(), f"matrices {np.argwhere(~passed).tolist()}: {(error / bound)[~passed]}"


def assert_polar(a, u, p, side="right"):
    scale = scale_of(a)
    scaled, positive = widen(a) / scale, widen(p) / scale
    product = u @ positive if side == "right" else positive @ u
    assert_small(norm(product - scaled), norm(scaled), a)
    assert_orthonormal(u if a.shape[-2] >= a.shape[-1] else u.mT, a)
    assert (p == p.mT.conj()).all()
    assert_small(np.maximum(-np.linalg.eigvalsh(positive)[..., 0], 0), norm(scaled), a)


def assert_nearest_rotation(a, r):
    """R^T A is symmetric, with the singular values as eigenvalues but for the least one's sign."""
    scaled = widen(a) / scale_of(a)
    assert_orthonormal(r, a)
    assert (np.linalg.det(widen(r)) > 0).all()
    turned = widen(r).mT @ scaled
    assert_small(norm(turned - turned.mT), norm(scaled), a)
    w = np.linalg.eigvalsh(turned + turned.mT) / 2
    assert_small(np.maximum(-w[..., :2].sum(axis=-1), 0) * (a.shape[-1] > 1), norm(scaled), a)
