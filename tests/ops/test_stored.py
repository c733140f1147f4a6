"""The shape of stored factors, and the factors at an index."""

import functools

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_array_equal
from support.cases import on_gpus
from support.matrices import dominant, hermitian

import batchla

A = hermitian(dominant((4, 5, 3, 3)))
FACTORS = [
    batchla.lu_factor,
    functools.partial(batchla.cholesky_factor, upper=True),
    batchla.qr_factor,
    functools.partial(batchla.qr_factor, pivot=True),
]
MASK = np.arange(20).reshape(4, 5) % 3 == 0
INDICES = [1, (1, 2), np.s_[::2, -1], np.s_[..., 1], None, [3, 0], ([0, 1], [4, 4]), MASK, ()]


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("library", ["numpy", "torch", "jax.numpy"])
def test_an_index_is_over_the_batch(factor, library):
    xp = pytest.importorskip(library)
    a, b = xp.asarray(A), xp.ones(3)
    factors, x = factor(a), np.asarray(factor(a).solve(b))
    assert factors.shape == (4, 5, 3, 3)
    for index in INDICES:
        chosen = factors.select(
            xp.asarray(index) if isinstance(index, list | np.ndarray) else index
        )
        expected = np.stack([x[..., i][index] for i in range(3)], -1)
        assert (type(chosen), chosen.shape) == (type(factors), (*expected.shape, 3))
        assert_array_equal(chosen.solve(b), expected)


def test_too_many_indices():
    with pytest.raises(IndexError, match="too many indices"):
        batchla.lu_factor(A).select((0, 0, 0))


def test_factors_that_only_broadcast():
    factors = batchla.LUResult(*scipy.linalg.lu_factor(A[0, 0]), 0)
    assert_array_equal(factors.select(None).inv(), factors.inv()[None])
    factors = batchla.CholeskyResult(batchla.cholesky(A), False, 0)
    assert_array_equal(factors.select(2).logdet(), factors.logdet()[2])


@on_gpus
def test_factors_in_device_arrays(place):
    factors = batchla.lu_factor(batchla.to_device(A))
    assert factors.shape == A.shape
    with pytest.raises(TypeError, match="a DeviceArray cannot be indexed"):
        factors.select(0)
