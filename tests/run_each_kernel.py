"""Launches every kind of kernel on a small batch, for compute-sanitizer to watch.

Each team shape runs at its smallest size, which has the most padding, and at its largest. An
argument limits the run to one dtype.
"""

import sys

import numpy as np
from matrices import families, gaussian, positive_families
from places import BACKENDS, DTYPES

import batchla
from batchla import LUResult
from batchla._tuning.teams import TRIANGLE_TEAMS

NATIVE, CUBLAS = BACKENDS[:2]


def factor(place, a):
    place(batchla.lu_factor, a, pivot=False)
    factors = place(batchla.lu_factor, a)
    place(LUResult.unpack, factors)
    return factors


def run_main_routines(place, a):
    b = gaussian((*a.shape[:-1], 1), a.dtype)
    place(batchla.lu_factor, a.mT)
    place(batchla.solve, a, b, check=False)
    place(batchla.inv, a[::-1], check=False)
    place(batchla.slogdet, a)


def run_other_routines(place, a):
    b, factors = gaussian((a.shape[-1], 70), a.dtype), factor(place, a)
    place(batchla.det, a)
    place(batchla.solve, np.tile(a, (20, 1, 1)), b, check=False)
    place(LUResult.inv, factors, check=False)
    place(LUResult.slogdet, factors)
    pivots = factors.pivots.astype("int64")
    pivots[1, 0], pivots[2, -1] = -5, 2**30
    for trans in "NC":
        place(batchla.lu_solve, (factors.lu, pivots), b[:, :2], trans=trans, check=False)
    if place is NATIVE:
        factor(place, a[:, :2])
        factor(place, a[..., :2])


def run_triangle_routines(a):
    b = gaussian((*a.shape[:-1], 1), a.dtype)
    NATIVE(batchla.cholesky, a, upper=True, check=False)
    NATIVE(batchla.solve, a, b, assume_a="pos", check=False)
    NATIVE(batchla.cholesky_solve, a, b, check=False)
    NATIVE(batchla.solve_triangular, a, b, lower=False, check=False)


def hard_batch(n, dtype):
    a = families(n, n, dtype)[0]
    a[-1, 0, 0] = np.nan
    return a if n <= 16 else a[[-1, 7, 11, 18, 25]]


if __name__ == "__main__":
    for dtype in sys.argv[1:] or DTYPES:
        for n in NATIVE.sizes(dtype):
            run_main_routines(NATIVE, hard_batch(n, dtype))
        for n in NATIVE.tiers():
            run_other_routines(NATIVE, hard_batch(n, dtype))
        for n in NATIVE.sizes(dtype, TRIANGLE_TEAMS):
            run_triangle_routines(positive_families(n, dtype)[0])
        for n in NATIVE.tiers():
            factors = NATIVE(batchla.cholesky_factor, positive_families(n, dtype)[0])
            NATIVE(batchla.CholeskyResult.inv, factors, check=False)
            NATIVE(batchla.CholeskyResult.logdet, factors, check=False)
        run_other_routines(CUBLAS, hard_batch(40, dtype))
        print(dtype, "done")
