"""Gradients through vectors whose values are close, or tiny beside the largest."""

import numpy as np
import pytest
from support.matrices import gaussian

import batchla

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.not_emulated


def of_hermitian(library, function):
    def apply(a):
        w, v = library.eigh((a + a.mH) / 2)
        return v * function(w)[..., None, :] @ v.mH

    return apply


def of_singular(library, function):
    def apply(a):
        u, s, vh = library.svd(a, full_matrices=False)
        return u * function(s)[..., None, :] @ vh

    return apply


def gradient(function, a, weights, device="cpu", create_graph=False):
    x = torch.tensor(a, device=device, requires_grad=True)
    loss = (function(x) * torch.tensor(weights, device=device)).real.sum()
    return torch.autograd.grad(loss, x, create_graph=create_graph)[0].detach().cpu().numpy()


def errors(found, expected):
    return np.linalg.matrix_norm(found - expected) / np.linalg.matrix_norm(expected)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("method", [of_hermitian, of_singular])
def test_a_gap_that_is_small_only_beside_the_largest_value(place, method, create_graph):
    a, weights = np.diag(np.float32([1e-3, 2e-3, 1e3])), np.zeros((3, 3), "float32")
    weights[0, 1] = weights[1, 0] = 0.5
    device = place.torch_device
    found = gradient(method(batchla, torch.log), a, weights, device, create_graph)
    np.testing.assert_allclose(found[0, 1], 346.57, rtol=1e-4)


@pytest.mark.parametrize("function", [torch.log, torch.sqrt, torch.rsqrt, torch.exp])
@pytest.mark.parametrize(("n", "condition"), [(3, 1e5), (8, 1e5), (64, 1e2), (64, 1e4), (64, 1e5)])
@pytest.mark.parametrize(
    ("method", "more_rows"), [(of_hermitian, 0), (of_singular, 0), (of_singular, 5)]
)
def test_single_precision_is_about_as_good_as_pytorchs(
    place, method, more_rows, n, condition, function
):
    left, right = (np.linalg.qr(gaussian((16, m, n), seed=m))[0] for m in (n + more_rows, n))
    a = (left * np.geomspace(1, 1 / condition, n) @ right.mT).astype("float32")
    weights, device = gaussian(a.shape, "float32"), place.torch_device
    expected = gradient(method(torch.linalg, function), a.astype(float), weights)
    theirs = errors(gradient(method(torch.linalg, function), a, weights), expected)
    ours = errors(gradient(method(batchla, function), a, weights, device), expected)
    assert np.median(ours) < 10 * np.median(theirs)
    assert ours.max() < 10 * theirs.max()


@pytest.mark.parametrize("n", [2, 3, 8, 40])
def test_the_polar_factor_of_repeated_values_is_exact(dtype, n):
    count = 20_000 // n**2
    left, right = np.linalg.qr(gaussian((2, count, n, n), dtype))[0]
    a, weights = left @ right, gaussian((count, n, n), dtype, 1)
    turned = a.mT.conj() @ weights.conj()
    expected = a @ (turned - turned.mT.conj()) / 2
    found = gradient(of_singular(batchla, torch.ones_like), a, weights)
    assert np.abs(found - expected).max() < 100 * n * np.finfo(dtype).eps


def test_a_second_derivative_where_the_first_terms_vanish():
    a = torch.diag(torch.tensor([1e-3, 2e-3, 1e3]))
    ours, theirs = (
        torch.autograd.functional.hessian(lambda x, f=f: f(x)[0, 0], a)
        for f in (of_hermitian(batchla, torch.sqrt), of_hermitian(torch.linalg, torch.sqrt))
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)
