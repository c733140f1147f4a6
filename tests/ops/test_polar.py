"""The polar decomposition and the nearest rotation."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from support.cases import POLYNOMIAL, each_polynomial_size, each_shape, polynomial_tiers
from support.functions import assert_nearest_rotation, assert_polar
from support.hostile import hostile
from support.matrices import families, gaussian
from support.places import GPU, SMALL_CARD
from support.results import assert_same

import batchla
from batchla._backends.launchers.teams import POLAR_TEAMS


def hard_squares(n, dtype):
    """The usual families, and the identity's neighbours, reflections and ranks near to full."""
    epsilon, k = float(np.finfo(dtype).eps), np.arange(n)
    left, right = np.linalg.qr(gaussian((2, n, n), np.result_type(dtype, np.float64)))[0]
    mirror, draw = np.diag(1 - 2 * (k == 0)), gaussian((n, n), dtype)
    spectra = [k > 0, np.maximum(k, 1), 1 + epsilon**0.5 * k, 1 + (k > 1) + 30 * epsilon * k]
    cases = [np.eye(n), np.eye(n) + epsilon * draw, np.eye(n, k=1), draw - draw.T, left]
    cases += [left * values @ right for values in spectra]
    squares = np.concatenate([families(n, n, dtype)[0], cases, mirror @ cases]).astype(dtype)
    return squares[:: 1 + n // 60]


@each_polynomial_size(POLAR_TEAMS)
def test_polar(backend, dtype, n):
    a = hard_squares(n, dtype)
    result, info = backend.guarded(batchla.polar, a)
    assert not info.any()
    assert_polar(a, *result)


@each_polynomial_size(POLAR_TEAMS, ("float32", "float64"))
def test_nearest_rotation(backend, dtype, n):
    a = hard_squares(n, dtype)
    rotation, info = backend.guarded(batchla.nearest_rotation, a)
    assert not info.any()
    assert_nearest_rotation(a, rotation)


@pytest.mark.parametrize(("place", "n"), [SMALL_CARD.param(66)])
def test_off_chip_with_several_blocks(place, n):
    a = np.linalg.qr(gaussian((n, n)))[0] * np.geomspace(1, 0.5, n)
    a[:, 0] *= -np.sign(np.linalg.det(a))
    assert_polar(a, *place(batchla.polar, a))
    assert_nearest_rotation(a, place(batchla.nearest_rotation, a))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(131, 131), (150, 131)])
def test_many_matrices_off_chip(dtype, shape):
    a = np.tile(families(*shape, dtype)[0], (3, 1, 1))
    assert_polar(a, *GPU(batchla.polar, a))
    if shape[0] == shape[1] and a.dtype.kind == "f":
        assert_nearest_rotation(a, GPU(batchla.nearest_rotation, a))


@each_shape(POLYNOMIAL, [(3, 2), (1, 3), (3, 3), (14, 9), (5, 30), (100, 4), (140, 131)])
@pytest.mark.parametrize("side", ["right", "left"])
def test_any_shape_on_either_side(backend, dtype, m, n, side):
    a = families(m, n, dtype)[0]
    result, info = backend.guarded(batchla.polar, a, side=side)
    assert not info.any()
    assert_polar(a, *result, side)
    assert_allclose(result.u[-1], scipy.linalg.polar(a[-1], side)[0], atol=1e-3)


@polynomial_tiers
def test_a_semidefinite_diagonal_has_the_identity(backend, n):
    a = np.array([np.eye(n), np.zeros((n, n)), np.diag(np.arange(n) % 2)])
    u, p = backend(batchla.polar, a)
    assert_array_equal(u[:2], [np.eye(n)] * 2)
    assert_allclose([u[2], *p], [np.eye(n), *a], atol=1e-15)


@pytest.mark.parametrize("n", [2, 4])
def test_the_many_steps_of_a_singular_matrix_add_up_no_error(place, n):
    a = hostile(0, 64 if place.card else 20_000, n, n, "complex128")[0]
    assert_polar(a, *place(batchla.polar, a))


@pytest.mark.not_emulated
def test_images_that_are_nearly_all_singular(place):
    a = load_digits().images.astype("float32")
    assert_polar(a, *place(batchla.polar, a))
    assert_nearest_rotation(a, place(batchla.nearest_rotation, a))


@pytest.mark.parametrize("shape", [(3, 3), (14, 14), (14, 9), (9, 14)])
def test_u_may_overwrite_the_matrix(place, shape):
    a = gaussian((5, *shape))
    held = place.put((a.copy(), np.empty((5, shape[1], shape[1]))))
    batchla.polar(held[0], out=held)
    assert_same(place.get(held), place(batchla.polar, a))


@pytest.mark.parametrize("shape", [(3, 2), (9, 14), (14, 9)])
def test_a_rectangle_that_is_not_finite(place, shape):
    a = gaussian((2, *shape))
    a[0, -1, -1] = np.inf
    result, info = place(batchla.polar, a, return_info=True)
    assert info.tolist() == [-1, 0]
    assert all(np.isnan(x[0]).all() and np.isfinite(x[1]).all() for x in result)


@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 0), (4, 0, 2), (4, 2, 0)])
def test_empty(place, shape):
    for side, size in ("right", shape[2]), ("left", shape[1]):
        expected = np.ones(shape), np.zeros((shape[0], size, size))
        assert_same(place(batchla.polar, np.ones(shape), side=side), expected)


def test_wrong_arguments():
    with pytest.raises(ValueError, match="side must be 'right' or 'left', not 'up'"):
        batchla.polar(np.eye(2), "up")
    with pytest.raises(TypeError, match="a has dtype complex128, but must be real"):
        batchla.nearest_rotation(1j * np.eye(2))
    with pytest.raises(batchla.LinAlgError, match="must be square"):
        batchla.nearest_rotation(np.ones((3, 2)))
