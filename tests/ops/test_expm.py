"""The exponential of general matrices."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_polynomial_size, polynomial_tiers
from support.functions import assert_as_good_as, exact_expm
from support.matrices import families, gaussian
from support.places import EMULATED, GPU, SMALL_CARD
from support.ratios import assert_orthonormal, assert_small, norm

import batchla
from batchla._backends.launchers.teams import EXPM_TEAMS


def generator(n, dtype, count=()):
    """Of a Markov chain whose rates span four decades."""
    rates = np.abs(gaussian((*count, n, n))) * np.geomspace(0.01, 100, n)[:, None] / n
    return (rates - np.eye(n) * rates.sum(axis=-1, keepdims=True)).astype(dtype)


def hard_exponents(n, dtype):
    draw, identity = gaussian((n, n), np.result_type(dtype, np.float64)) / n**0.5, np.eye(n)
    corner, signs = np.eye(n, k=n - 1), (-1.0) ** np.arange(n)
    cases = [
        *(draw * size for size in (0, 1e-30, 1e-9, 3e-3, 0.05, 0.2, 0.5, 1, 3, 20)),
        np.diag(signs) + 1e8 * corner * (n > 1),
        np.eye(n, k=1),
        10 * np.triu(draw, 1),
        np.tril(draw) - np.diag(np.linspace(50, 55, n)),
        np.diag(np.linspace(-60, 60, n)),
        30 * (draw - draw.T.conj()),
        draw - 20 * identity,
        generator(n, dtype),
    ]
    if n <= 40:
        general = families(n, n, dtype)[0]
        cases += [*general[norm(general) < 60]]
    return np.array(cases[:: 1 + n // 100]).astype(dtype)


def assert_exponentials(a, x):
    peers = np.array([scipy.linalg.expm(each) for each in a])
    assert_as_good_as(x, np.array([exact_expm(each) for each in a]), peers)


@each_polynomial_size(EXPM_TEAMS)
def test_expm(backend, dtype, n):
    a = hard_exponents(n, dtype)
    x, info = backend.guarded(batchla.expm, a)
    assert not info.any()
    assert_exponentials(a, x)


@pytest.mark.parametrize(
    ("place", "dtype", "n"), [SMALL_CARD.param("float64", 67), EMULATED.param("complex128", 65)]
)
@pytest.mark.parametrize("count", [1, 3])
def test_off_chip_with_one_block_or_several(place, dtype, n, count):
    """The small card has no tensor cores."""
    a = hard_exponents(n, dtype)[[7, 13, 5][:count]]
    assert_exponentials(a, place(batchla.expm, a))


@pytest.mark.gpu
def test_many_matrices_off_chip(dtype):
    a = hard_exponents(131, dtype)
    assert_exponentials(a, GPU(batchla.expm, np.tile(a, (8, 1, 1)))[-len(a) :])


@polynomial_tiers
def test_structure_is_kept(backend, n, dtype):
    draw = gaussian((9, n, n), dtype) / n**0.5
    assert_orthonormal(backend(batchla.expm, draw - draw.mT.conj()), draw)
    rates = generator(n, dtype, (9,))
    sums = backend(batchla.expm, rates).sum(axis=-1, dtype=complex)
    assert_small(np.abs(sums - 1).max(axis=-1), norm(rates), rates)
    assert_array_equal(backend(batchla.expm, 0 * draw), np.broadcast_to(np.eye(n), draw.shape))
    assert not np.tril(backend(batchla.expm, np.triu(draw)), -1).any()


@polynomial_tiers
def test_each_rate_of_a_chain_of_decays_keeps_its_digits(backend, n):
    rates = np.geomspace(1e-3, 600, n)
    x = backend(batchla.expm, np.diag(rates[:-1], -1) - np.diag(rates))
    assert_allclose(x.diagonal(), np.exp(-rates), rtol=1e-14)
    passed_on = rates[:-1] * np.exp(-rates[:-1]) * np.expm1(-np.diff(rates)) / -np.diff(rates)
    assert_allclose(x.diagonal(-1), passed_on, rtol=1e-13)


@polynomial_tiers
def test_the_largest_norms(backend, n, dtype):
    huge = np.finfo(dtype).max / 2
    a = np.array([np.ones((n, n)), -np.eye(n), np.eye(n, k=n - 1), np.eye(n)], dtype) * huge
    x, info = backend(batchla.expm, a, return_info=True)
    assert not info.any()
    assert not np.isfinite(x[0]).any()
    assert not x[1].any()
    assert_allclose(x[2], a[2] + np.eye(n), rtol=1e-6)
    assert not np.isfinite(x[3].diagonal()).any()


def test_the_result_may_overwrite_the_matrix(place):
    for n in 3, 14, 40:
        a = gaussian((5, n, n))
        held = place.put(a.copy())
        batchla.expm(held, out=held)
        assert_array_equal(place.get(held), place(batchla.expm, a))
