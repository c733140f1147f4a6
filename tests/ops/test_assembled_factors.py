"""Stored factors that a user put together, whose info of 0 is no proof."""

import numpy as np
import pytest
import scipy.linalg
from support.cases import each_tier, every_tier
from support.matrices import dominant
from support.places import among

import batchla
from batchla import CholeskyResult, LUResult, QRResult

ZERO = np.zeros((), "int32")


@pytest.mark.filterwarnings("ignore:Diagonal number")
def test_scipys_factors_of_a_singular_matrix():
    factors = LUResult(*scipy.linalg.lu_factor(np.ones((2, 2))), 0)
    with pytest.raises(batchla.LinAlgError, match="pivot 2 is exactly zero"):
        factors.solve([1, 2])


@every_tier
def test_a_zero_on_the_diagonal(backend, n):
    a, b = dominant((n, n)), np.ones(n)
    a[1, 1] = 0
    lu, cholesky = LUResult(a, np.arange(n), ZERO), CholeskyResult(a, False, ZERO)
    calls = [(LUResult.solve, lu, b), (LUResult.inv, lu), (CholeskyResult.solve, cholesky, b)]
    for call in *calls, (CholeskyResult.inv, cholesky), (CholeskyResult.logdet, cholesky):
        x, info = backend(*call, return_info=True)
        assert info == 2
        assert np.isnan(x).all()
    assert backend(LUResult.det, lu, return_info=True) == (0, 2)


@pytest.mark.parametrize("method", [LUResult.det, LUResult.slogdet, LUResult.unpack])
def test_pivots_that_count_from_one(place, method):
    factors = LUResult(dominant((3, 3)), np.arange(1, 4), ZERO)
    result, info = place(method, factors, return_info=True)
    assert info == -2
    assert np.isnan(result[-1] if isinstance(result, tuple) else result).all()


@each_tier(among("native", "simd", "lapack"))
def test_a_repeated_column(backend, n):
    pivots = np.arange(n, dtype="int32")
    pivots[-1] = 0
    factors, b = QRResult(dominant((n, n)), np.zeros(n), pivots, ZERO), np.ones(n)
    x, info = backend(QRResult.solve, factors, b, return_info=True)
    assert info == -2
    assert np.isnan(x).all()
    with pytest.raises(batchla.LinAlgError, match="out of range or repeated"):
        backend(QRResult.solve, factors, b)


def test_an_info_that_is_no_status(place):
    with pytest.raises(ValueError, match="info holds -7, which is no status"):
        place(LUResult.solve, LUResult(np.eye(2), np.arange(2), ZERO - 7), np.ones(2))
