"""Results and errors pickle, and what a release pickled opens in every later one."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support.cases import on_gpus
from support.matrices import dominant
from support.results import arrays_of, assert_same, to_host

import batchla

NAMES = "lu_factor", "cholesky_factor", "qr_factor", "slogdet", "qr", "svd", "eigh"
# The results of NAMES, of lstsq and of a failed inv for [[4.0]], in pickle's protocol 0.
RELEASED = Path(__file__).with_name("results_1.pickle")
LATER_NAMES = "eig", "schur", "polar"  # Their results for [[4.0]] are in the second file.


@pytest.mark.parametrize("name", NAMES + LATER_NAMES)
def test_a_result(place, name):
    result = getattr(batchla, name)(place.put(dominant((2, 3, 3))))
    copy = pickle.loads(pickle.dumps(result))
    assert type(copy) is type(result)
    assert_same(to_host(copy), to_host(result))


def test_the_error(place):
    with pytest.raises(batchla.LinAlgError) as caught:
        batchla.inv(place.put(np.ones((2, 3, 3))))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value)
    assert (to_host(copy.info).tolist(), copy.indices.tolist()) == ([2, 2], [[0], [1]])


def test_released_pickles_open():
    *results, lstsq, error = pickle.loads(RELEASED.read_bytes())
    for name, stored in zip(NAMES, results, strict=True):
        fresh = getattr(batchla, name)([[4.0]])
        assert type(stored) is type(fresh)
        assert_same(tuple(arrays_of(stored)), tuple(arrays_of(fresh)))
    assert [stored.solve([8.0]) for stored in results[:3]] == [2] * 3
    assert (lstsq.solution, lstsq.rank, error.info) == (2, 1, 1)


def test_the_second_releases_pickles_open():
    results = pickle.loads(RELEASED.with_name("results_2.pickle").read_bytes())
    for name, stored in zip(LATER_NAMES, results, strict=True):
        fresh = getattr(batchla, name)([[4.0]])
        assert type(stored) is type(fresh)
        assert_same(stored, fresh)


@on_gpus
def test_released_pickles_of_gpu_results_open(place):
    a, *results = pickle.loads(RELEASED.with_name("gpu_results_1.pickle").read_bytes())
    assert_same(a.to_host(), np.array([[4.0]]))
    for name, stored in zip((*NAMES[:3], "eigh"), results, strict=True):
        assert_same(to_host(stored), place(getattr(batchla, name), [[4.0]]))
    assert [stored.solve(place.put([8.0])).to_host() for stored in results[:3]] == [2] * 3
