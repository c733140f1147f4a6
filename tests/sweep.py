"""Looks for hostile matrices that fail LAPACK's ratios in batchla, but pass them in SciPy.

It takes a million matrices through the default routes, and exits with an error if it finds any.
"""

import argparse
import multiprocessing
import os
import sys
import warnings
from types import SimpleNamespace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import scipy.linalg
from support import bands, functions, general, ratios
from support.hostile import hostile
from support.matrices import hermitian, right_hand_sides
from support.places import DTYPES, GPU, HOST
from support.ratios import cutoff
from support.results import arrays_of

import batchla

# For each dtype, by shape. Together they reach every tier.
COUNTS = {(2, 2): 60_000, (3, 3): 100_000, (6, 6): 60_000, (14, 14): 20_000, (28, 28): 3000}
COUNTS |= {(40, 40): 1500, (100, 100): 140, (213, 213): 32, (300, 300): 8}
COUNTS |= {(6, 3): 10_000, (13, 20): 3000, (500, 6): 300, (260, 70): 40, (2500, 5): 40}
AT_ONCE = 20_000


def scipy_cholesky(a):
    """Where a change in the last bits would make a matrix indefinite, either answer is right."""
    last_bits = cutoff(a) * np.maximum(a.diagonal().real, np.finfo(a.dtype).tiny)
    scipy.linalg.cholesky(a - np.diag(last_bits), lower=True)
    return scipy.linalg.cholesky(a, lower=True)


def scipy_lstsq(a, b):
    return scipy.linalg.lstsq(a, b, cutoff(a))[:3]


def scipy_polar(a):
    u, p = scipy.linalg.polar(a)
    return u, hermitian(p)


def scipy_rotation(a):
    u, _, vh = scipy.linalg.svd(a)
    u[:, -1] *= np.sign(scipy.linalg.det(u @ vh))
    return u @ vh


def scipy_root(a):
    return functions.composed([a], lambda w: np.sqrt(np.maximum(w, 0)))[0]


def check_root(a, root):
    scale = ratios.scale_of(a)
    scaled, root = ratios.widen(a) / scale, ratios.widen(root) / np.sqrt(scale)
    ratios.assert_small(ratios.norm(root @ root - scaled), ratios.norm(scaled), a)


def check_lu(a, lu, pivots, *_):
    ratios.assert_factors(a, SimpleNamespace(lu=lu, pivots=pivots))


def check_lstsq(a, b, x, _, rank):
    """In double precision a reference solution is no better than x, so this judges the residual."""
    inverse, expected, _, clear = ratios.truncated(a, cutoff(a))
    assert (rank == expected)[clear].all()
    ratios.assert_least_squares(a[clear], x[clear], b[clear])
    longest = 2 * ratios.norm(inverse) * ratios.norm(ratios.widen(b) / ratios.scale_of(a))
    assert (ratios.norm(x) <= longest)[clear].all()


# By batchla's function: its options, the same in SciPy, and the check of operands and results.
METHODS = {
    "lu_factor": ({}, scipy.linalg.lu_factor, check_lu),
    "solve": (
        {},
        lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b),
        lambda a, b, x: ratios.assert_solves(a, x, b),
    ),
    "solve_triangular": (
        {"lower": False},
        scipy.linalg.solve_triangular,
        lambda a, b, x: ratios.assert_solves(a, x, b),
    ),
    "inv": ({}, scipy.linalg.inv, ratios.assert_inverts),
    "cholesky": ({}, scipy_cholesky, lambda a, l: ratios.assert_cholesky(a, l, upper=False)),
    "qr": ({}, lambda a: scipy.linalg.qr(a, mode="economic"), ratios.assert_qr),
    "svd": ({"full_matrices": False}, lambda a: scipy.linalg.svd(a, False), ratios.assert_triplets),
    "eigh": ({}, scipy.linalg.eigh, ratios.assert_eigh),
    "polar": ({}, scipy_polar, functions.assert_polar),
    "nearest_rotation": ({}, scipy_rotation, functions.assert_nearest_rotation),
    "sqrtmh": ({}, scipy_root, check_root),
    "eig": ({}, None, general.assert_eig),
    "schur": ({}, scipy.linalg.schur, general.assert_schur),
    "solve_tridiagonal": (
        {},
        lambda dl, d, du, b: scipy.linalg.solve_banded((1, 1), bands.as_band(dl, d, du), b),
        lambda dl, d, du, b, x: bands.assert_solves_band(1, bands.as_band(dl, d, du), x, b),
    ),
    "lstsq": ({"compute_s": False}, scipy_lstsq, check_lstsq),
}


def failing(check, arrays, indices):
    try:
        if len(indices):
            check(*(x[indices] for x in arrays))
    except (AssertionError, np.linalg.LinAlgError):
        if len(indices) == 1:
            return [int(indices[0])]
        return [i for part in np.array_split(indices, 8) for i in failing(check, arrays, part)]
    return []


def scipy_passes(name, operands):
    _, function, check = METHODS[name]
    try:
        results = arrays_of(function(*operands))
    except (np.linalg.LinAlgError, ValueError):
        return False
    return not failing(check, [np.array([x]) for x in (*operands, *results)], [0])


def faults_of(place, name, *operands, matrix=None):
    options, _, check = METHODS[name]
    options = options | ({"rcond": cutoff(operands[0])} if name == "lstsq" else {})
    result, info = place(getattr(batchla, name), *operands, return_info=True, **options)
    results = arrays_of(result)
    finite = np.isfinite(results[0].reshape(len(info), -1)).all(axis=1)
    suspects = failing(check, [*operands, *results], np.flatnonzero(finite))
    # Rounding decides whether a singular matrix has a pivot of zero or a solution out of range.
    doubtful = np.flatnonzero(~finite)
    if name.startswith(("solve", "inv")):
        a = (operands[0] if matrix is None else matrix)[doubtful]
        doubtful = doubtful[np.linalg.cond(ratios.widen(a) / ratios.scale_of(a)) * cutoff(a) < 1]
    suspects += doubtful.tolist()
    if name == "eig":  # It checks its own vectors, so they must pass even where SciPy's do not.
        return [(name, i) for i in suspects]
    return [(name, i) for i in suspects if scipy_passes(name, [x[i] for x in operands])]


def sweep(place, seed, count, m, n, dtype):
    """Return the name of the function and the index of the matrix, for each fault."""
    a, symmetric, positive = hostile(seed, count, m, n, dtype)
    b = right_hand_sides(a, 1)
    calls = [("lu_factor", a), ("qr", a), ("svd", a), ("lstsq", a, b), ("polar", a)]
    if m == n:
        calls += [("solve", a, b), ("solve_triangular", np.triu(a), b), ("inv", a)]
        calls += [("cholesky", positive), ("eigh", symmetric), ("sqrtmh", positive)]
        calls += [("eig", a), ("schur", a)]
        calls += [("nearest_rotation", a)] * (a.dtype.kind == "f")
    with warnings.catch_warnings(action="ignore"):
        faults = [fault for call in calls for fault in faults_of(place, *call)]
        if m == n:
            lines, band = [a.diagonal(k, 1, 2) for k in (-1, 0, 1)], np.triu(np.tril(a, 1), -1)
            faults += faults_of(place, "solve_tridiagonal", *lines, b, matrix=band)
    return faults


def _sweep_part(arguments):
    return arguments[1:], sweep(*arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("place", choices=["host", "gpu"])
    parser.add_argument("--share", type=float, default=1, help="of the million to take")
    options = parser.parse_args()
    parts = [
        (GPU if options.place == "gpu" else HOST, first, min(count - first, AT_ONCE), *shape, dtype)
        for shape, whole in reversed(COUNTS.items())
        for count in [max(round(whole * options.share), 2)]
        for first in range(0, count, AT_ONCE)
        for dtype in DTYPES
    ]
    found = 0
    with multiprocessing.get_context("spawn").Pool() as pool:
        for part, faults in pool.imap_unordered(_sweep_part, parts):
            found += len(faults)
            if faults:
                print(f"hostile{part}: {len(faults)} faults, from {faults[:8]}", flush=True)
    print(f"{sum(part[2] for part in parts):,} matrices, {found} faults")
    sys.exit(found > 0)
