"""Launches every kind of kernel on a small batch, for compute-sanitizer to watch.

Each team shape runs at its smallest size, which has the most padding, and at its largest.
Arguments limit the run to the dtypes and families that they name.
"""

import functools
import sys

import numpy as np
from support import programs
from support.bands import band_families, diagonals_of, sides_for
from support.general import hard_families
from support.matrices import families, gaussian, positive_families
from support.places import CUBLAS, CUSOLVER, DTYPES, NATIVE, OFF_CHIP
from support.teams import team_sizes, without_teams

import batchla
from batchla import LUResult, QRResult
from batchla._backends.launchers.teams import (
    EIG_TEAMS,
    EIGH_TEAMS,
    EXPM_DERIVATIVE_TEAMS,
    EXPM_TEAMS,
    FUNCTION_TEAMS,
    LU_TEAMS,
    POLAR_TEAMS,
    QR_TEAMS,
    SVD_TEAMS,
    TRIANGLE_TEAMS,
)
from batchla._backends.launchers.tile_teams import TILE_TEAMS
from batchla._frontend.entry import run
from batchla._ops.functions import EXPM_DERIVATIVE, FUNCTION_DERIVATIVES, SKEW_SOLVE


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


def run_qr_routines(a):
    b = gaussian((a.shape[-2], 35), a.dtype)
    NATIVE(batchla.qr, a)
    NATIVE(batchla.qr, a[-1:], mode="complete")
    NATIVE(QRResult.apply_q, NATIVE(batchla.qr_factor, a), b)
    factors = NATIVE(batchla.qr_factor, a, pivot=True)
    NATIVE(QRResult.q, factors)
    NATIVE(QRResult.r, factors)
    if a.shape[-2] >= a.shape[-1]:
        factors.pivots[-1, 0] = 2**30
        NATIVE(QRResult.solve, factors, b, check=False)


def fewest(a):
    """A sanitizer takes long over a large matrix. Of each team's two sizes, only one is odd."""
    return a[: 1 + a.shape[-1] % 2]


def hard_batch(n, dtype, m=None):
    a = families(m or n, n, dtype)[0]
    a[-1, 0, 0] = np.nan
    if a[0].size <= 100:
        return a
    return a[[-1, 7, 11, 18, 21]] if a[0].size <= 40 * 40 else fewest(a[[7, -1]])


def run_lu(dtype):
    for n in team_sizes(LU_TEAMS, dtype):
        run_main_routines(NATIVE, hard_batch(n, dtype))
    for n in NATIVE.tiers():
        run_other_routines(NATIVE, hard_batch(n, dtype))
    run_other_routines(CUBLAS, hard_batch(40, dtype))


def run_triangle(dtype):
    for n in team_sizes(TRIANGLE_TEAMS, dtype):
        run_triangle_routines(positive_families(n, dtype)[0][8:15])
    for n in NATIVE.tiers():
        factors = NATIVE(batchla.cholesky_factor, positive_families(n, dtype)[0])
        NATIVE(batchla.CholeskyResult.inv, factors, check=False)
        NATIVE(batchla.CholeskyResult.logdet, factors, check=False)
    for n in 19, 64:  # Many sides go by columns, or to the tile tier.
        a, b = positive_families(n, dtype)[0][8:11], gaussian((n, 70), dtype)
        NATIVE(batchla.solve_triangular, a, b, lower=n == 64, check=False)
        NATIVE(batchla.solve, a, b, check=False)


def run_qr(dtype):
    for n in team_sizes(QR_TEAMS, dtype):
        NATIVE(batchla.qr, hard_batch(n, dtype)[-3:])
    for m, n in (5, 3), (3, 5), (20, 13), (13, 20), (70, 33):
        run_qr_routines(hard_batch(n, dtype, m))
    NATIVE(batchla.qr, hard_batch(6, dtype, 500), mode="r")
    tall = gaussian((1, 9000, 7), dtype)
    NATIVE(batchla.qr, tall)
    NATIVE(QRResult.solve, NATIVE(batchla.qr_factor, tall, pivot=True), tall)
    NATIVE(batchla.qr, hard_batch(70, dtype, 340))
    CUBLAS(batchla.qr_factor, hard_batch(40, dtype))


def few_hard(n, dtype, m=None, coupled=2):
    """A large one is singular, and diagonal but for some rows, so that it takes few iterations."""
    if n <= 16:
        return hard_batch(n, dtype, m)
    a = np.tile(np.eye(m or n, n, dtype=dtype) * np.arange(n, dtype="int16"), (2, 1, 1))
    a[:, 1 : 1 + coupled, 1 : 1 + coupled] += gaussian((coupled, coupled), dtype)
    a[1, 0, 0] = np.nan
    return fewest(a)


def run_eigh(dtype):
    for n in team_sizes(EIGH_TEAMS, dtype):
        NATIVE(batchla.eigh, few_hard(n, dtype, coupled=12), check=False)
    for n in NATIVE.tiers():
        NATIVE(batchla.eigvalsh, few_hard(n, dtype, coupled=12), UPLO="U", check=False)
    NATIVE(batchla.svd, hard_batch(5, dtype), hermitian=True, check=False)
    CUSOLVER(batchla.eigh, few_hard(33, dtype), check=False)


def run_on_gpu(operation, *operands):
    run(operation, NATIVE.put(operands), 0, False, False, None, None, "native", -np.inf, 0.5)


def run_functions(dtype):
    for n in team_sizes(FUNCTION_TEAMS, dtype):
        a = few_hard(n, dtype, coupled=12)
        NATIVE(batchla.sqrtmh, a, floor=0, check=False)
        batchla.eigh(NATIVE.put(a), b=NATIVE.put(np.eye(n, dtype=dtype)), check=False)
    run_on_gpu(SKEW_SOLVE, *[few_hard(33, dtype, coupled=12)] * 2)
    for n in 3, 12:
        a = hard_batch(n, dtype)
        batchla.eigvalsh(NATIVE.put(a), "U", b=NATIVE.put(a), check=False)
        for operation in SKEW_SOLVE, *FUNCTION_DERIVATIVES.values():
            run_on_gpu(operation, *[a[:3]] * len(operation.inputs))


def run_polynomials(dtype):
    def near_a_reflection(n):
        """It takes few steps, but each kind of them."""
        a = np.diag(np.float32([-0.5] + [1] * (n - 1))) + gaussian((2, n, n), dtype) / (20 * n)
        return hard_batch(n, dtype) if n <= 4 else a

    for n in *team_sizes(EXPM_TEAMS, dtype), 129:
        NATIVE(batchla.expm, 4 * near_a_reflection(n), check=False)
    NATIVE(batchla.expm, np.tile(near_a_reflection(129) / 64, (17, 1, 1)), check=False)
    for n in team_sizes(EXPM_DERIVATIVE_TEAMS, dtype):
        run_on_gpu(EXPM_DERIVATIVE, *[near_a_reflection(n)] * 2)
    for n in *team_sizes(POLAR_TEAMS, dtype), 129:
        function = batchla.polar if "complex" in dtype else batchla.nearest_rotation
        NATIVE(function, near_a_reflection(n), check=False)
    for m, n in (3, 2), (9, 14):
        NATIVE(batchla.polar, hard_batch(n, dtype, m), check=False)


def run_svd(dtype):
    for n in team_sizes(SVD_TEAMS, dtype):
        NATIVE(batchla.svd, few_hard(n, dtype), check=False)
    for m, n in (5, 3), (13, 20):
        a = hard_batch(n, dtype, m)
        for function in batchla.svd, batchla.pinv, batchla.matrix_rank, batchla.cond:
            NATIVE(function, a, check=False)
    NATIVE(batchla.cond, hard_batch(3, dtype), p=1, check=False)


def run_lstsq(dtype):
    for n in team_sizes(SVD_TEAMS, dtype):
        a = few_hard(n, dtype, 2 * n)
        NATIVE(batchla.lstsq, a, gaussian(2 * n, dtype), compute_s=False, check=False)
    for m, n, sides in (5, 3, 2), (3, 5, 2), (20, 13, 7):
        NATIVE(batchla.lstsq, hard_batch(n, dtype, m), gaussian((m, sides), dtype), check=False)


def run_blocked(dtype):
    a, b = hard_batch(OFF_CHIP, dtype), gaussian((OFF_CHIP, 1), dtype)
    for rows in 2100, 9000:
        NATIVE(batchla.lu_factor, gaussian((2, rows, 10), dtype))
    factors = NATIVE(batchla.lu_factor, a)
    NATIVE(batchla.lu_solve, factors, b, trans="C", check=False)
    NATIVE(batchla.lu_solve, factors, np.tile(b, 5), check=False)
    run_triangle_routines(positive_families(OFF_CHIP, dtype)[0][9:10])
    NATIVE(batchla.cholesky_solve, hard_batch(260, dtype), gaussian(260, dtype), check=False)
    NATIVE(batchla.lstsq, np.eye(162, dtype=dtype), b[:162], rcond=0.01, compute_s=False)
    NATIVE(batchla.svdvals, few_hard(162, dtype), check=False)
    NATIVE(batchla.lstsq, few_hard(162, dtype), b[:162], compute_s=False, check=False)


def run_tiles(dtype):
    """A sanitizer takes long over a large square, so only slender matrices have every height."""
    with without_teams():
        for n in 35, 107:
            a = hard_batch(n, dtype)[-2:]
            run_main_routines(NATIVE, a)
            run_triangle_routines(positive_families(n, dtype)[0][9:11])
            NATIVE(batchla.eigh, few_hard(n, dtype, coupled=30), check=False)
        run_other_routines(NATIVE, hard_batch(35, dtype))
        run_qr_routines(hard_batch(35, dtype, 70))
        for m, *_ in TILE_TEAMS[dtype]:
            NATIVE(batchla.lu_factor, gaussian((1, m - 5, 35), dtype))
            NATIVE(batchla.qr, gaussian((1, m - 5, 35), dtype))
    NATIVE(batchla.eigh, few_hard(290, dtype, coupled=30)[:1], check=False)
    a, b = gaussian((1, 2305, 5), dtype), gaussian((1030, 37, 1), dtype)
    NATIVE(batchla.svd, a, full_matrices=False)
    NATIVE(batchla.lstsq, a, a[..., :2])
    NATIVE(batchla.lstsq, a[0, :37], b)


def run_slender(dtype):
    for m, n in (37, 7), (200, 5), (530, 3), (1000, 8):
        a = hard_batch(n, dtype, m)
        for function in batchla.qr, batchla.qr_factor, batchla.pinv:
            NATIVE(function, a, check=False)
        NATIVE(batchla.lstsq, a, gaussian((m, 2), dtype), check=False)


def run_product(dtype):
    shapes = (3, 4, 2), (11, 9, 14), (50, 64, 41), (3, 130, 5), (100, 3, 4), (70, 130, 45)
    for m, n, k in shapes:
        a, b = gaussian((37 if m < 20 else 2, m, n), dtype), gaussian((1, k, n), dtype)
        NATIVE(batchla.matmul, a, b.mT, return_info=True)
    NATIVE(batchla.matmul, *gaussian((2, 130, 48, 48), dtype))


def run_eig(dtype):
    for n in team_sizes(EIG_TEAMS, dtype):
        a = few_hard(n, dtype, coupled=6) if n > 8 else hard_families(n, dtype)
        a[0, 1:2] *= 1e-6
        NATIVE(batchla.eig, a, check=False)
    for n in NATIVE.tiers():
        NATIVE(batchla.eigvals, few_hard(n, dtype, coupled=6), check=False)
        NATIVE(batchla.schur, few_hard(n, dtype, coupled=6), check=False)


def run_bands(dtype):
    for shape in (1, 1, 5), (1, 1, 60), (1, 1, 201), (2, 2, 150), (1, 2, 3100), (14, 14, 40):
        ab = band_families(*shape, dtype)[0]
        NATIVE(
            functools.partial(batchla.solve_banded, shape[:2]), ab, sides_for(ab, 2), check=False
        )
    ab = np.asfortranarray(band_families(1, 1, 130, dtype)[0])
    NATIVE(batchla.solve_tridiagonal, *diagonals_of(ab), sides_for(ab, 1), check=False)


def run_condition(dtype):
    for n in 3, 14, 40, 70, 130:
        a, b = hard_batch(n, dtype), gaussian((n, 2), dtype)
        NATIVE(batchla.rcond, a)
        NATIVE(batchla.inv, a, rcond=0.01, check=False)
        NATIVE(batchla.solve, a, b, assume_a="sym", rcond=0.01, check=False)


def run_fused(dtype):
    for seed in range(6):
        function = batchla.fuse(programs.program(seed))
        NATIVE.fused(function, *programs.arguments(seed, dtype), return_info=True)
    a, mask = gaussian((70, 3, 3), dtype), np.ones((70, 3, 3), bool)
    function = batchla.fuse(lambda a, shared, mask: (batchla.inv(shared), a * mask, abs(a) > 1))
    NATIVE.fused(function, a[::-1], a[0], mask)


def run_gradients(dtype):
    import torch

    for function in batchla.cholesky, batchla.eigh, batchla.inv, batchla.svd, batchla.det:
        for n in 4, 13, 33:
            a = torch.tensor(positive_families(n, dtype)[0], device="cuda", requires_grad=True)
            function(a, check=False)[-1].abs().sum().backward()


FAMILIES = {
    "lu": run_lu,
    "triangle": run_triangle,
    "qr": run_qr,
    "eigh": run_eigh,
    "functions": run_functions,
    "polynomials": run_polynomials,
    "svd": run_svd,
    "lstsq": run_lstsq,
    "blocked": run_blocked,
    "tiles": run_tiles,
    "slender": run_slender,
    "product": run_product,
    "eig": run_eig,
    "bands": run_bands,
    "condition": run_condition,
    "fused": run_fused,
    "gradients": run_gradients,
}


if __name__ == "__main__":
    for dtype in [name for name in DTYPES if name in sys.argv] or DTYPES:
        for family in [name for name in FAMILIES if name in sys.argv] or FAMILIES:
            FAMILIES[family](dtype)
            print(dtype, family, "done")
