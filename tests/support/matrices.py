"""Families of test matrices."""

import numpy as np

FIRST_GAUSSIAN = 22  # In the batch that `families` returns.


def gaussian(shape, dtype="float64", seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(dtype)


def dominant(shape, dtype="float64", seed=0):
    """Well conditioned, and safe to factor with no pivoting."""
    m, n = shape[-2:]
    return (gaussian(shape, dtype, seed) + 4 * max(m, n) * np.eye(m, n)).astype(dtype)


def extreme_scales(dtype):
    limits = np.finfo(dtype)
    return float(limits.tiny / limits.eps), float(limits.max * limits.eps), 1e30, 1e-30


def families(m, n, dtype):
    """Return a batch of all the families, and the `info` of each, or None where rounding decides.

    Its 37 matrices leave a partial vector, warp and block. Large ones share none, and are fewer.
    """
    limits, r = np.finfo(dtype), min(m, n)
    u, wide = float(limits.eps) / 2, np.result_type(dtype, np.float64)
    count = 37 if m * n <= 64 * 64 else 23
    draws = iter(gaussian((count, m, n), wide, seed=m + n))
    left = np.linalg.qr(gaussian((m, r), wide, 1))[0]
    right = np.linalg.qr(gaussian((n, r), wide, 2))[0].conj().T
    shift = 4 * max(m, n) * np.eye(m, n)

    def spectrum(values):
        return left * values @ right

    def zero_columns(start, stop):
        a = next(draws)
        a[:, start:stop] = 0
        return a

    permutation = np.eye(m, n)
    permutation[:r] = permutation[np.random.default_rng(r).permutation(r)]
    cases = [
        (np.eye(m, n) * next(draws), 0),
        (np.triu(next(draws)) + shift, 0),
        (np.tril(next(draws)) + shift, 0),
        (permutation, 0),
        (spectrum(np.geomspace(1, 0.5, r)), 0),
        (spectrum(np.geomspace(1, u**0.5, r)), 0),
        (spectrum(np.geomspace(1, 10 * u, r)), None),
        (zero_columns(0, 1), 1),
        (zero_columns(r - 1, r), r),
        (zero_columns(r // 2, n), r // 2 + 1),
        (np.zeros((m, n)), 1),
        (np.ones((m, n)), 2 if r > 1 else 0),
        (next(draws)[:, :1] @ next(draws)[:1], None),
        (spectrum(1), 0),
        (spectrum(1 + np.arange(r) % 2), 0),
        (spectrum(1 + u * np.arange(r)), 0),
        (next(draws) * np.geomspace(1, u, m)[:, None], 0),
        (next(draws) * np.geomspace(1, u, n), 0),
        *((spectrum(np.linspace(1, 2, r)) * scale, 0) for scale in extreme_scales(dtype)),
    ]
    cases += [(next(draws), 0) for _ in range(count - len(cases))]
    return np.array([a for a, _ in cases]).astype(dtype), [info for _, info in cases]


def right_hand_sides(a, columns):
    """Of each matrix's own scale, so that solutions neither overflow nor vanish."""
    scale = np.abs(a).max(axis=(-2, -1), keepdims=True)
    return gaussian((*a.shape[:-1], columns), a.dtype, seed=3) * scale


def hermitian(a):
    return (a + a.mT.conj()) / 2


def positive_families(n, dtype):
    """As `families`, for Cholesky."""
    limits, wide = np.finfo(dtype), np.result_type(dtype, np.float64)
    u = float(limits.eps) / 2
    basis = np.linalg.qr(gaussian((n, n), wide))[0]
    draws = iter(hermitian(dominant((40, n, n), wide, seed=n)))

    def spectrum(values):
        return basis * values @ basis.conj().T

    def with_diagonal(k, value):
        a = next(draws)
        a[k, k] = value
        return a

    grades, last = np.geomspace(1, u, n), np.ones((n, n)) if n > 1 else np.zeros((1, 1))
    cases = [
        (np.diag(grades), 0),
        (spectrum(np.geomspace(1, 0.5, n)), 0),
        (spectrum(np.geomspace(1, u**0.5, n)), 0),
        (spectrum(np.geomspace(1, 10 * u, n)), None),
        (spectrum(np.arange(n) == 0), None),
        (spectrum(1 + np.arange(n) % 2), 0),
        (spectrum(1 + u * np.arange(n)), 0),
        (next(draws) * grades * grades[:, None], 0),
        (with_diagonal(0, 0), 1),
        (with_diagonal(n // 2, -1), n // 2 + 1),
        (with_diagonal(n - 1, 0), n),
        (np.zeros((n, n)), 1),
        (last, min(n, 2)),
        *((spectrum(np.linspace(1, 2, n)) * scale, 0) for scale in extreme_scales(dtype)),
    ]
    cases += [(next(draws), 0) for _ in range(37 - len(cases))]
    return hermitian(np.array([a for a, _ in cases])).astype(dtype), [info for _, info in cases]


def triangular_families(n, dtype):
    """As `families`, for a solve with either triangle. Both are diagonally dominant."""
    a, expected = dominant((37, n, n), dtype) / (4 * n), [0] * 37
    grades = np.geomspace(1, np.finfo(dtype).eps, n, dtype=np.finfo(dtype).dtype)
    a[0] *= np.eye(n, dtype=dtype)
    a[1] *= grades
    a[2] *= grades[:, None]
    a[3:7] *= np.array(extreme_scales(dtype), grades.dtype)[:, None, None]
    for i, zeros in (7, [0]), (8, [n - 1]), (9, range(n // 2, n)):
        a[i, zeros, zeros], expected[i] = 0, zeros[0] + 1
    return a, expected


def only_triangle(a, lower, strict=False):
    """With NaN in the part that must not be read."""
    kept = np.tri(a.shape[-1], k=-int(strict), dtype=bool)
    return np.where(kept if lower else kept.T, a, np.nan)


def hermitian_families(n, dtype):
    """The Hermitian parts of `families`, and spectra and structures that try an eigensolver."""
    limits, wide = np.finfo(dtype), np.result_type(dtype, np.float64)
    u, k = float(limits.eps) / 2, np.arange(n)
    basis, draw = np.linalg.qr(gaussian((n, n), wide))[0], hermitian(gaussian((n, n), wide, 1))
    signs, grades, beside = (-1.0) ** k, np.geomspace(1, u, n), np.eye(n, k=1) + np.eye(n, k=-1)
    faint, points = float(limits.tiny) ** 0.5, 0.5 * np.random.default_rng(0).permutation(n)
    spectra = [signs, signs * grades, signs + u * k, 1 + u**0.5 * k, k == 0, k % 3, grades**2]
    cases = [
        *(basis * values @ basis.conj().T for values in spectra),
        draw * grades * grades[:, None],
        (draw * grades * grades[:, None])[::-1, ::-1],
        beside,
        np.diag(np.abs(k - (n - 1) / 2)) + beside,  # Wilkinson's, whose values come in close pairs.
        np.eye(n) + u * beside,
        np.eye(n)[::-1],
        draw * (k[:, None] // 2 == k // 2),
        # The rest lead a reduction to columns whose squares are subnormal.
        *(draw * np.where((k == 0) ^ (k[:, None] == 0), faint * x, 1) for x in (1e-2, 1e-3, 1e-6)),
        (k + k[:, None]) % 2,
        *(np.exp(-width * (points - points[:, None]) ** 2) for width in (1, 40)),
    ]
    return hermitian(np.concatenate([families(n, n, dtype)[0], np.array(cases).astype(dtype)]))
