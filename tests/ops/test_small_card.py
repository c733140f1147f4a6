"""An emulated card with 64 KiB of shared memory and 3 SMs, where small matrices leave the chip.

One matrix has all three SMs, whose blocks cooperate. In a batch of four, each has one block.
"""

import numpy as np
import pytest
from batchla._backends.launchers.large_eigh import LAUNCHERS
from numpy.testing import assert_array_equal
from support.matrices import dominant, gaussian, hermitian
from support.places import SMALL_CARD
from support.ratios import (
    assert_cholesky,
    assert_inverts,
    assert_least_squares,
    assert_shortest_solution,
    assert_solves,
    assert_svd,
    transposed,
)

import batchla
from batchla._backends.launchers.tile_teams import MERGE_TEAMS

pytestmark = pytest.mark.emulated

N, DTYPE = 67, "complex128"
COOPERATING = 270  # The blocks of a substitution cooperate only above 256.


def test_lu_and_cholesky():
    a, b = gaussian((2, N, N), DTYPE), gaussian((2, N, 6), DTYPE)
    assert_solves(a, SMALL_CARD(batchla.solve, a, b), b)
    assert_inverts(a, SMALL_CARD(batchla.inv, a))
    a = hermitian(dominant((2, N + 30, N + 30), DTYPE))
    assert_cholesky(a, SMALL_CARD(batchla.cholesky, a), upper=False)


def test_columns_of_qr_that_spill_from_shared_memory():
    a, b = gaussian((2, 700, 9), DTYPE), gaussian((2, 700, 7), DTYPE)
    factors = SMALL_CARD(batchla.qr_factor, a, pivot=True)
    assert_least_squares(a, SMALL_CARD(batchla.QRResult.solve, factors, b), b)


@pytest.mark.parametrize("trans", ["N", "C"])
def test_cooperating_blocks_solve_with_one_blocks_bits(trans):
    a, b = (gaussian((4, COOPERATING, columns), "complex64") for columns in (COOPERATING, 2))
    lu, pivots = batchla.lu_factor(a)
    x = SMALL_CARD(batchla.lu_solve, (lu, pivots), b, trans=trans)
    assert_solves(transposed(a, trans), x, b)
    assert_array_equal(SMALL_CARD(batchla.lu_solve, (lu[0], pivots[0]), b[0], trans=trans), x[0])


def test_cooperating_blocks_report_a_failure_in_any_band():
    b = gaussian(COOPERATING)
    for position, value, expected in ((260, 3), np.nan, -1), ((70, 70), 0, 71):
        a = dominant((COOPERATING, COOPERATING))
        a[position] = value
        x, info = SMALL_CARD(batchla.solve_triangular, a, b, lower=True, return_info=True)
        assert info == expected
        assert np.isnan(x).all()


def test_cooperating_blocks_rotate_with_one_blocks_bits():
    a = np.triu(dominant((2, N, N), DTYPE))
    result = SMALL_CARD(batchla.svd, a[:1])
    assert_svd(a[:1], *result)
    assert_array_equal(SMALL_CARD(batchla.svd, a).S[:1], result.S)


def test_an_svd_that_is_too_large_for_eigh():
    a = np.triu(dominant((2, N, N), DTYPE))
    a[1] *= np.geomspace(1e-6, 1, N)
    LAUNCHERS[1].set_teams(dict.fromkeys(MERGE_TEAMS, ()))
    try:
        with pytest.raises(ValueError, match="so large a matrix"):
            SMALL_CARD(batchla.eigh, a)
        assert_svd(a, *SMALL_CARD(batchla.svd, a))
    finally:
        LAUNCHERS[1].set_teams(MERGE_TEAMS)


@pytest.mark.parametrize(("smallest", "rank"), [(1, N), (0.004, N - 1)])
def test_least_squares_near_the_cutoff(smallest, rank):
    """Frobenius norms prove neither's rank. Tighter bounds prove only the first's."""
    left, right = (np.linalg.qr(gaussian((1, m, N), DTYPE))[0] for m in (N + 5, N))
    a, b = left * np.append(np.ones(N - 1), smallest) @ right, gaussian((1, N + 5, 2), DTYPE)
    result = SMALL_CARD(batchla.lstsq, a, b, rcond=0.01, compute_s=False)
    assert result.rank == rank
    assert_shortest_solution(a, b, result, 0.01)
