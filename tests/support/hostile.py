"""Random matrices whose spectra, structures and scalings are chosen to be hard."""

import numpy as np


def _gaussian(rng, shape, wide):
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if wide.kind == "c" else values


def _one_of(rng, choices):
    """For each matrix, its entry in one of some arrays."""
    choices = np.array(np.broadcast_arrays(*choices))
    return choices[rng.integers(len(choices), size=choices.shape[1]), np.arange(choices.shape[1])]


def _grades(rng, count, n, decades):
    """Factors up to 1 that fall, rise, jump or scatter over up to so many decades."""
    line, scatter = np.linspace(0, 1, n), rng.random((count, n))
    shapes = line, line[::-1], scatter, scatter > 0.5, line > rng.random((count, 1))
    return 10 ** (-decades * rng.random((count, 1)) * _one_of(rng, shapes))


def _spectra(rng, count, n, eps):
    k, digits = np.arange(n), -np.log10(eps)
    cluster = 1 + eps ** rng.random((count, 1)) * rng.random((count, n))
    graded = _grades(rng, count, n, 1.5 * digits)
    low_rank = k <= rng.integers(n, size=(count, 1))
    return _one_of(rng, [graded, cluster, graded * cluster[:, ::-1], low_rank, k == 0, 1 + k % 3])


def _cores(rng, count, m, n, dtype):
    """Dense ones with a chosen spectrum, and banded, sparse and integer ones."""
    wide, eps, r = np.result_type(dtype, np.float64), float(np.finfo(dtype).eps), min(m, n)
    left, right = (np.linalg.qr(_gaussian(rng, (count, k, r), wide))[0] for k in (m, n))
    spectra, draws = _spectra(rng, count, r, eps)[:, None], _gaussian(rng, (count, m, n), wide)
    dense, offsets = left * spectra @ right.mT.conj(), np.arange(n) - np.arange(m)[:, None]
    spread = draws * eps ** (2 * rng.random((count, 1, 1)) * rng.random((count, m, n)))
    kinds = [dense, dense, draws, spread, draws * (rng.random((count, m, n)) < 3 / (n + 3))]
    kinds += [spread * (abs(offsets) == 1), spread * ((offsets == 0) | (offsets == 1))]
    kinds += [np.round(draws), 1 + draws * eps ** (2 * rng.random((count, 1, 1)))]
    kinds += [(offsets == 0) - (offsets > 0) * rng.random((count, 1, 1))]
    if m == n:
        kinds += [right * (spectra * np.sign(draws.real[:, :1])) @ right.mT.conj()]
    return _one_of(rng, kinds), right * spectra @ right.mT.conj()


def hostile(seed, count, m, n, dtype):
    """Return general matrices, and if they are square, Hermitian and semidefinite ones too."""
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    decades, edge = -2 * np.log10(limits.eps), np.log10(float(limits.max * limits.eps)) - 1
    core, positive = _cores(rng, count, m, n, dtype)
    rows, cols = (
        _one_of(rng, [1.0, _grades(rng, count, k, decades)]).reshape(count, *shape)
        for k, shape in ((m, (m, 1)), (n, (1, n)))
    )
    exponents = _one_of(rng, [0, 0, edge, -edge, rng.uniform(-edge, edge, count)])

    def finished(a):
        largest = np.abs(a).max(axis=(1, 2), keepdims=True)
        return (a / np.where(largest, largest, 1) * 10 ** exponents[:, None, None]).astype(dtype)

    if m != n:
        return finished(rows * core * cols), None, None
    symmetric = (cols.mT * x * cols for x in (core, positive))
    return finished(rows * core * cols), *(finished(x + x.mT.conj()) for x in symmetric)
