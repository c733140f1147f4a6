"""Banded matrices in SciPy's storage, and the check of their solutions."""

import numpy as np

from .matrices import extreme_scales, gaussian
from .ratios import LIMIT, norm, widen


def is_used(lower, upper, n):
    rows = np.arange(n) + np.arange(-upper, lower + 1)[:, None]
    return (rows >= 0) & (rows < n)


def band_of(a, lower, upper):
    """Its unused corners are NaN."""
    n = a.shape[-1]
    rows = np.clip(np.arange(n) + np.arange(-upper, lower + 1)[:, None], 0, n - 1)
    return np.where(is_used(lower, upper, n), a[..., rows, np.arange(n)], np.nan).astype(a.dtype)


def diagonals_of(ab):
    return ab[..., 2, :-1], ab[..., 1, :], ab[..., 0, 1:]


def as_band(dl, d, du):
    zero = 0 * d[..., :1]
    return np.stack([np.append(zero, du, axis=-1), d, np.append(dl, zero, axis=-1)], axis=-2)


def band_families(lower, upper, n, dtype):
    """Return a batch, and the `info` of each, or None where rounding decides."""
    shape, wide = (lower + upper + 1, n), np.result_type(dtype, np.float64)
    draws, u = iter(gaussian((40, *shape), wide, n)), float(np.finfo(dtype).eps) / 2
    main, column = (np.arange(shape[0]) == upper)[:, None], np.arange(n)
    row = column + np.arange(-upper, lower + 1)[:, None]
    # A random band that is not even on both sides has a condition that grows exponentially.
    shift = 0 if lower == upper else 4 * shape[0] * main

    def dominant():
        return next(draws) + 4 * shape[0] * main

    cases = [
        (dominant(), 0),
        (dominant() * main, 0),
        *((dominant() * (column != k), k + 1) for k in (0, n // 2, n - 1)),
        (np.zeros(shape), 1),
        (dominant() * u ** (row / n), 0),
        (dominant() * u ** (column / n), 0),
        (dominant() * np.where(main & (column % 5 == 0), 1 / u**2, 1), 0),  # Penalties.
        *((dominant() / (8 * shape[0]) * scale, 0) for scale in extreme_scales(dtype)),
    ]
    if lower and upper and n > 1:
        beside = abs(row - column) == 1
        neumann = main * (2.0 - (column == 0) - (column == n - 1)) - beside
        cases += [(beside * (1 + row % 3), n * (n % 2)), (neumann, n), (neumann + main, 0)]
        cases += [(beside * np.sign(row - column) + u * main, None)]
    cases += [(next(draws) + shift, 0) for _ in range((37 if n < 1000 else 19) - len(cases))]
    ab = np.where(is_used(lower, upper, n), [x for x, _ in cases], np.nan).astype(dtype)
    return ab, [info for _, info in cases]


def sides_for(ab, count):
    scale = np.nanmax(np.abs(ab), axis=(-2, -1), keepdims=True)
    return gaussian((*ab.shape[:-2], ab.shape[-1], count), ab.dtype, 3) * np.minimum(scale, 1)


def assert_solves_band(upper, ab, x, b):
    """The bound grows with the band's width, and not with its length."""
    count, n = ab.shape[-2:]
    ab_wide = np.where(is_used(count - 1 - upper, upper, n), widen(ab), 0)
    scale = np.abs(ab_wide).max(axis=(-2, -1), keepdims=True)
    ab_wide, residual = ab_wide / scale, widen(b) / scale
    for k in range(count):
        residual = residual - np.roll(ab_wide[..., k, :, None] * widen(x), k - upper, axis=-2)
    bound = min(count, n) * norm(ab_wide) * norm(widen(x)) * np.finfo(ab.dtype).eps / 2
    passed = norm(residual) <= LIMIT * bound
    assert passed.all(), f"{np.argwhere(~passed).tolist()}: {(norm(residual) / bound)[~passed]}"
