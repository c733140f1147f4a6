"""A host array of the array API standard gets results of its own type."""

import array_api_strict as xp
import numpy as np
import pytest
from support.libraries import OnlyDLPack
from support.operands import public_arguments
from support.results import arrays_of, assert_same

import batchla
from batchla._ops.common import FUNCTIONS

A = xp.asarray([[[2.0, 1], [1, 2]], [[1, 1], [1, 1]]], dtype=xp.float32)


def as_numpy(result):
    arrays = arrays_of(result)
    assert {type(x) for x in arrays} == {type(A)}
    return tuple(map(np.from_dlpack, arrays))


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_every_function(function):
    result = function(**public_arguments(function, xp.asarray), return_info=True)
    assert_same(as_numpy(result), function(**public_arguments(function), return_info=True))


def test_it_leads_numpys_arrays_and_stored_factors_keep_it():
    factors = batchla.lu_factor(A).select(0)
    assert_same(as_numpy(factors.solve(np.float32([3, 3]))), np.float32([1, 1]))
    assert_same(as_numpy(batchla.solve(np.eye(2), A)), np.from_dlpack(A).astype(float))


def test_an_errors_info():
    with pytest.raises(batchla.LinAlgError) as caught:
        batchla.inv(A)
    assert_same(as_numpy(caught.value.info), np.int32([0, 2]))


def test_a_fused_function():
    step = batchla.fuse(lambda a, h: batchla.inv(a) @ (a + h).mT - np.float32([1, 2]))
    expected = step(np.from_dlpack(A), 0.5, return_info=True)
    assert_same(as_numpy(step(A, 0.5, return_info=True)), expected)


def test_an_array_with_no_namespace_still_gives_numpys():
    assert type(batchla.det(OnlyDLPack(A))) is np.ndarray
