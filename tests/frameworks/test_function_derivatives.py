"""The derivatives of matrix functions hold where eigenvalues or singular values meet."""

import functools

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from support.cases import each_polynomial_size, spectral_tiers
from support.derivatives import leaves
from support.matrices import gaussian, hermitian
from support.places import OFF_CHIP

import batchla
from batchla._backends.launchers.teams import EXPM_DERIVATIVE_TEAMS
from batchla._core.table import LOGARITHMIC
from batchla._frontend.entry import run
from batchla._ops.functions import EXPM_DERIVATIVE, FUNCTION_DERIVATIVES, SKEW_SOLVE

torch = pytest.importorskip("torch")


def power(p):
    series = p, p * (p - 1), p * (p - 1) * (p - 2)
    return functools.partial(batchla.powmh, p=p), series


# Each has its real function's first three derivatives at 1.
FUNCTIONS = {
    "sqrt": (batchla.sqrtmh, power(0.5)[1]),
    "log": (batchla.logmh, (1, -1, 2)),
    "exp": (batchla.expmh, (np.e,) * 3),
    "expm": (batchla.expm, (np.e,) * 3),
    **{f"power {p}": power(p) for p in (-0.5, 0.3, 2, -1, 30)},
}
each_function = pytest.mark.parametrize("name", FUNCTIONS)


def along(function, direction):
    return lambda a: torch.func.jvp(function, (a,), (direction,))[1]


@each_function
@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize("ulps", [0, 1])
@pytest.mark.not_emulated
def test_at_the_identity_to_the_third_order(place, name, n, ulps, dtype):
    (function, series), epsilon = FUNCTIONS[name], np.finfo(dtype).eps
    e = hermitian(gaussian((2, n, n), dtype)) / n**0.5
    a = np.eye(n, dtype=dtype) + ulps * epsilon * hermitian(gaussian(e.shape, dtype, 1)) / n**0.5
    point, direction = (x.detach() for x in leaves(place, a, e))
    for order, factor in enumerate(series, 1):
        function = along(function, direction)
        scale = max(map(abs, series[: order + 1])) * (order + abs(series[0]))
        expected = factor * np.linalg.matrix_power(e, order)
        assert_allclose(function(point).cpu(), expected, atol=30 * n * epsilon * scale)


@pytest.mark.parametrize("name", ["polar", "nearest_rotation"])
@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize("ulps", [0, 1])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.not_emulated
def test_the_nearest_orthogonal_matrix_at_the_identity(place, name, n, ulps, dtype):
    function = batchla.nearest_rotation if name != "polar" else lambda a: batchla.polar(a).u
    e, epsilon = gaussian((2, n, n), dtype) / n**0.5, np.finfo(dtype).eps
    a = np.eye(n, dtype=dtype) + ulps * epsilon * gaussian(e.shape, dtype, 1)
    point, direction = (x.detach() for x in leaves(place, a, e))
    skew, symmetric = e - hermitian(e), hermitian(e)
    first = along(function, direction)
    assert_allclose(first(point).cpu(), skew, atol=30 * n * epsilon)
    second = skew @ skew - skew @ symmetric - symmetric @ skew
    assert_allclose(along(first, direction)(point).cpu(), second, atol=30 * n * epsilon)


SPECTRA = {
    "apart": [0.5, 1, 2, 4],
    "pairs": [1, 1, 3, 3 + 1e-9],
    "cluster": [2, 2.001, 2.1, 2.3],
    "signs": [-2, -2, 0.5, 2],
}


@pytest.mark.parametrize(
    ("function", "spectrum"),
    [
        *(
            (FUNCTIONS[name][0], x)
            for name in ("sqrt", "log", "exp", "power 0.3")
            for x in [*SPECTRA][:3]
        ),
        *((power(p)[0], "signs") for p in (0, 1, 2, 3, -1, -2)),
        *(
            (functools.partial(f, floor=0.25), "signs")
            for f in (batchla.logmh, power(1)[0], power(-0.5)[0])
        ),
        (lambda a: batchla.polar(a).u, "pairs"),
        (lambda a: batchla.polar(a).p, "signs"),
        (batchla.nearest_rotation, "signs"),
        (lambda a: batchla.nearest_rotation(-a[1:, 1:]), "apart"),
    ],
)
@pytest.mark.not_emulated
def test_beside_finite_differences(place, function, spectrum):
    q = np.linalg.qr(gaussian((4, 4)))[0]
    given = leaves(place, q * SPECTRA[spectrum] @ q.T)
    options = {"fast_mode": True, "atol": 1e-6, "rtol": 1e-6}
    assert torch.autograd.gradcheck(function, given, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, given, check_fwd_over_rev=True, **options)


@pytest.mark.not_emulated
def test_a_rotation_of_rank_one_less_than_full_has_a_derivative(place):
    given = leaves(place, gaussian((5, 3, 2)) @ gaussian((5, 2, 3), seed=1))
    assert torch.autograd.gradcheck(batchla.nearest_rotation, given)
    assert torch.autograd.gradgradcheck(batchla.nearest_rotation, given)


@pytest.mark.parametrize("p", [1, 2, 0.5])
def test_values_near_zero_give_no_noise(p):
    a, e = torch.diag(torch.tensor([0, 0, 1.0])).double(), torch.ones(3, 3).double()
    function = functools.partial(batchla.powmh, p=p)
    if p == 0.5:  # The rank is taken to stay the same.
        expected = [[0, 0, 1], [0, 0, 1], [1, 1, 0.5]]
        assert_allclose(along(function, e)(a), expected)
    else:
        a[0, 0], a[1, 1] = -1e-17, 3e-17
        assert_allclose(along(along(function, e), e)(a), (p - 1) * 2 * e @ e, atol=1e-14)


def test_a_fourth_derivative_is_refused():
    function, a = batchla.logmh, torch.eye(2)
    for _ in range(4):
        function = along(function, a)
    with pytest.raises(NotImplementedError, match="only three derivatives"):
        function(a)


def test_an_exponent_that_could_need_a_gradient_is_refused():
    with pytest.raises(TypeError, match="p must be one real number, not Tensor"):
        batchla.powmh(torch.eye(2), torch.tensor(2.0, requires_grad=True))


def calling(operation, *numbers, flags=0):
    def call(*operands, backend):
        return run(operation, operands, flags, False, False, None, None, backend, *numbers)

    return call


def assert_near(x, expected, factor):
    errors = np.linalg.matrix_norm(x - expected) / np.linalg.matrix_norm(expected)
    assert errors.max() < factor * x.shape[-1] * np.finfo(x.dtype).eps


@each_polynomial_size(EXPM_DERIVATIVE_TEAMS)
def test_the_exponentials_derivative(backend, dtype, n):
    sizes = np.array([0, 1e-6, 0.004, 0.1, 0.4, 1, 5], dtype)[:, None, None] / n**0.5
    a, e = gaussian((7, n, n), dtype) * sizes, gaussian((n, n), dtype, 1)
    a[-2] = np.triu(a[-1])
    wide = [x.astype(np.result_type(x, float)) for x in (a, e)]
    expected = [scipy.linalg.expm_frechet(x, wide[1], compute_expm=False) for x in wide[0]]
    assert_near(backend(calling(EXPM_DERIVATIVE), a, e), np.array(expected), 30)


@spectral_tiers
def test_the_derivatives_in_an_eigenbasis(backend, n, dtype):
    q = np.linalg.qr(gaussian((5, n, n), np.result_type(dtype, float)))[0]
    w, e = np.arange(n)[:, None] // 2 + 1.0, gaussian((n, n), dtype, 1)
    a, h = hermitian(q * w.T @ q.mT.conj()).astype(dtype), q.mT.conj() @ e @ q
    slopes = np.where(w == w.T, 1 / w, np.log(w / w.T) / np.where(w == w.T, 1, w - w.T))
    logarithm = calling(FUNCTION_DERIVATIVES[1], -np.inf, flags=LOGARITHMIC)
    assert_near(backend(logarithm, a, e), q @ (slopes * hermitian(h)) @ q.mT.conj(), 30)
    skew = q @ ((h - h.mT.conj()) / (w + w.T)) @ q.mT.conj()
    assert_near(backend(calling(SKEW_SOLVE), a, e), skew, 30)
    square = calling(FUNCTION_DERIVATIVES[2], -np.inf, 2)
    if n < 20:
        assert_near(backend(square, a, e, e), 2 * hermitian(e) @ hermitian(e), 30)


@pytest.mark.parametrize("function", [batchla.logmh, batchla.expm, batchla.nearest_rotation])
@pytest.mark.not_emulated
def test_a_large_matrix(place, function):
    a = np.eye(OFF_CHIP) + gaussian((2, OFF_CHIP, OFF_CHIP)) / OFF_CHIP
    point, e = leaves(place, a, gaussian(a.shape, seed=1) / OFF_CHIP)
    (gradient,) = torch.autograd.grad(function(point), point, e)
    change = (function(point + 1e-5 * e) - function(point - 1e-5 * e)) / 2e-5
    assert (gradient * e).sum().item() == pytest.approx((change * e).sum().item(), rel=1e-6)
