"""Matrices that try a general eigensolver, and the checks of its results."""

import numpy as np
import scipy.linalg
from numpy.testing import assert_array_equal

from .matrices import families, gaussian
from .ratios import assert_orthonormal, assert_small, norm, scale_of, widen


def companion(roots):
    a = np.eye(len(roots), k=-1, dtype=np.result_type(roots, float))
    a[0] = -np.poly(roots)[1:]
    return a


def frank(n):
    k = np.arange(n)
    return np.triu(n - np.maximum(k, k[:, None]), -1).astype(float)


def hard_families(n, dtype):
    """`families`, and matrices on which shifts stall, vectors overflow or balancing does harm."""
    wide, u = np.result_type(dtype, np.float64), float(np.finfo(dtype).eps) / 2
    draw, k, eye = gaussian((n, n), wide, 5), np.arange(n), np.eye(n)
    basis, up, cycle = np.linalg.qr(draw)[0], np.eye(n, k=1), np.roll(eye, 1, axis=0)
    grades, swaps = np.geomspace(1, u**2, n), eye[np.minimum(k ^ 1, n - 1)]
    cases = [
        *(cycle, cycle.T, cycle * (-1) ** (k == 0), up + u * cycle.T * (k == 0)),
        # Day's, on which Francis's shifts stall.
        *(
            swaps + x * (k % 2)[:, None] * cycle.T * (-1) ** (k[:, None] // 2)
            for x in (1e-3, u**0.5)
        ),
        *(up, up.T, eye + up, 3 * eye + np.tril(draw, -1), basis @ up @ basis.conj().T),
        basis @ (eye + up) @ basis.conj().T,
        np.kron(eye, [[0, 1], [-1, 0]])[:n, :n] + np.eye(n, k=2),  # Defective pairs.
        *(companion(roots / 2) for roots in (1 + u**0.5 * k, np.cos(k), np.ones(n)) if n < 100),
        scipy.linalg.toeplitz(eye[0] - up[0], 1.0 * (k < 4)),  # Grcar's.
        *(frank(n), frank(n).T, up - up.T, draw - draw.conj().T, up + 1e-4 * up.T),
        *(draw * grades / grades[:, None], draw / grades * grades[:, None]),
        draw * grades * grades[:, None],
        # Watkins's, which balancing harms.
        scipy.linalg.hessenberg(draw * np.geomspace(1, u, n)),
        np.diag(1.0 + k) + up + u**2 * np.eye(n, k=1 - n),
        np.triu(draw) + u**2 * np.tril(draw, -1),
        np.triu(draw, 1) + np.diag(u * k),
    ]
    return np.concatenate([families(n, n, dtype)[0], np.array(cases).astype(dtype)])


def assert_pairs(w, v=None):
    """A real matrix's complex results come side by side, and its others are real."""
    first, second = w.imag > 0, w.imag < 0
    assert_array_equal(first, np.roll(second, -1, axis=-1))
    assert_array_equal(w[first].conj(), w[second])
    if v is not None:
        assert_array_equal(v.mT[first].conj(), v.mT[second])
        assert_array_equal(v.mT[w.imag == 0].imag, 0)


def assert_eig(a, w, v):
    scale, wide = scale_of(a), widen(v)
    error = widen(a) / scale @ wide - wide * (widen(w)[..., None, :] / scale)
    assert_small(norm(error), norm(widen(a) / scale) * norm(wide), a)
    assert_small(abs(np.linalg.norm(wide, axis=-2) - 1).max(axis=-1), 1, a)
    if a.dtype.kind == "f":
        assert_pairs(w, v)


def _distance_to_singular(a, w):
    """The largest, for some of the values."""
    n = a.shape[-1]
    shifted = a[:, None] - w[..., :: n // 8 + 1, None, None] * np.eye(n)
    return np.linalg.svdvals(shifted)[..., -1].max(axis=-1)


def assert_eigenvalues(a, w):
    """Each is one of a nearby matrix, unless balancing does as much harm in LAPACK."""
    scale = scale_of(a)
    scaled, values = widen(a) / scale, widen(w) / scale[..., 0]
    drift = abs(values.sum(axis=-1) - np.linalg.trace(scaled))  # A sum of n errors.
    assert_small(drift, norm(scaled) * a.shape[-1] ** 0.5, a)
    theirs = _distance_to_singular(scaled, scipy.linalg.eigvals(scaled.astype(a.dtype)))
    size = np.maximum(norm(scaled), 2 * theirs / (a.shape[-1] * np.finfo(a.dtype).eps))
    assert_small(_distance_to_singular(scaled, values), size, a)


def assert_schur(a, t, z):
    scale, below = scale_of(a), t.diagonal(-1, -2, -1)
    product = widen(z) @ (widen(t) / scale) @ widen(z).mT.conj()
    assert_small(norm(product - widen(a) / scale), norm(widen(a) / scale), a)
    assert_orthonormal(widen(z), a)
    assert (np.tril(t, -2 if t.dtype.kind == "f" else -1) == 0).all()
    blocks = below != 0
    assert not (blocks[..., 1:] & blocks[..., :-1]).any()
    assert (np.diff(t.diagonal(0, -2, -1))[blocks] == 0).all()
    assert (np.sign(below) != np.sign(t.diagonal(1, -2, -1)))[blocks].all()
