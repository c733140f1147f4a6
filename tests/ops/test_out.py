"""Writing into the user's arrays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.cases import every_tier
from support.matrices import gaussian
from support.results import assert_same, to_host

import batchla


@every_tier
def test_out_may_be_an_operand(backend, n):
    a, b = gaussian((37, n, n)), gaussian((37, n, n), seed=1)
    for function, operands in [
        (batchla.solve, (a, b)),
        (batchla.solve, (a[:1], b[:1])),
        (batchla.inv, (a,)),
    ]:
        for target in range(len(operands)):
            there = backend.put(tuple(x.copy() for x in operands))
            assert function(*there, out=there[target], backend=backend.name) is there[target]
            assert_same(to_host(there[target]), backend(function, *operands))
    there, pivots = backend.put(a.copy()), backend.put(np.zeros((37, n), "int32"))
    factors = batchla.lu_factor(there, out=(there, pivots), backend=backend.name)
    assert_same(to_host(factors), backend(batchla.lu_factor, a))


@every_tier
def test_out_may_have_any_strides(backend, n):
    a = gaussian((37, n, n))
    transposed = backend.put(np.zeros_like(a).mT)
    whole = backend.put(np.zeros((37, n, 2 * n)))
    for out in transposed, whole[::-1, :, ::2]:
        batchla.inv(backend.put(a), out=out, backend=backend.name)
        assert_array_equal(to_host(out), backend(batchla.inv, a))
    assert_array_equal(to_host(whole)[..., 1::2], 0)


def test_out_may_interleave_with_an_operand(place):
    system = gaussian((9, 3, 4))
    there = place.put(system.copy())
    batchla.solve(there[..., :3], there[..., 3:], out=there[..., 3:])
    assert_same(to_host(there)[..., 3:], place(batchla.solve, system[..., :3], system[..., 3:]))


def test_an_earlier_result_is_reused(place):
    first, second = gaussian((2, 5, 3, 3))
    second[2] = 0
    factors = batchla.lu_factor(place.put(first))
    assert batchla.lu_factor(place.put(second), out=factors) is factors
    assert_same(to_host(factors), place(batchla.lu_factor, second))


def test_a_tuple_receives_several_results():
    out = np.empty(()), np.empty(())
    result = batchla.slogdet(-np.eye(3), out=out)
    assert result.sign is out[0]
    assert out == (-1, 0)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda a: np.empty((4, 3, 3)), ValueError, r"out has shape \(4, 3, 3\).*\(5, 3, 3\)"),
        (lambda a: np.empty((5, 3, 3), "float32"), TypeError, "float32, but must have float64"),
        (lambda a: np.empty((5, 3, 3), ">f8"), ValueError, "byte-swapped"),
        (lambda a: np.broadcast_to(0.0, (5, 3, 3)), ValueError, "read-only"),
        (lambda a: np.ndarray((5, 3, 3), float, np.empty(9), 0, (0, 24, 8)), ValueError, "share"),
        (lambda a: a[1:], ValueError, "out overlaps a"),
        (lambda a: a[:5].mT, ValueError, "out overlaps a"),
        (lambda a: a[:5].tolist(), TypeError, "must be an array, not list"),
        (lambda a: (a[:5], a[:5]), TypeError, "must hold 1 array"),
    ],
)
def test_a_wrong_out_is_refused_and_nothing_is_written(make, error, message):
    a = gaussian((6, 3, 3))
    with pytest.raises(error, match=message):
        batchla.inv(a[:5], out=make(a))
    assert_array_equal(a, gaussian((6, 3, 3)))


def test_outputs_must_not_overlap_each_other():
    both = np.empty(5)
    with pytest.raises(ValueError, match="logabsdet overlaps sign"):
        batchla.slogdet(gaussian((5, 3, 3)), out=(both, both))
