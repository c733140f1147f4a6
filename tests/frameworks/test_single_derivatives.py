"""Derivatives in single precision are about as accurate as PyTorch's own."""

import functools

import numpy as np
import pytest
from support.matrices import gaussian

import batchla

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.not_emulated
theirs = torch.linalg


def composed(function, linalg, a):
    w, v = linalg.eigh(a)
    return v * function(w)[..., None, :] @ v.mH


def beside_composition(ours, function):
    return lambda a, b: ours(a), lambda a, b: composed(function, theirs, a)


def metric(b):
    return torch.eye(b.shape[-2]).to(b) + b @ b.mH


def pencil_values(a, b):
    factor = theirs.cholesky(metric(b) + a)
    half = theirs.solve_triangular(factor, a, upper=False)
    return theirs.eigvalsh(theirs.solve_triangular(factor, half.mH, upper=False))


def polar(linalg, a):
    u, _, vh = linalg.svd(a)
    return u @ vh


def general(linalg, a):
    w, v = linalg.eig(a @ torch.ones_like(a[0]).triu())
    return (v * w[..., None, :] @ v.mH).real


def by_diagonals(a, b):
    return batchla.solve_tridiagonal(*(a.diagonal(k, 1, 2) for k in (-1, 0, 1)), b)


def by_band(a, b):
    rows = [
        torch.nn.functional.pad(a.diagonal(k, 1, 2), (max(k, 0), max(-k, 0)))
        for k in (1, 0, -1, -2)
    ]
    return batchla.solve_banded((2, 1), torch.stack(rows, dim=1), b)


def det_near_one(linalg, a):
    logarithm = a.detach().to(torch.complex128).slogdet()[1][:, None, None]
    return linalg.det(a * (-logarithm / a.shape[-1]).exp().to(a.dtype))


def cond(p, a, _):
    """PyTorch's own has no gradient in the norms that need an inverse."""
    return theirs.matrix_norm(a, p) * theirs.matrix_norm(theirs.inv(a), p)


def of_both(function):
    return lambda a, b: function(batchla, a), lambda a, b: function(theirs, a)


def by_name(name, *options):
    return of_both(lambda linalg, a: getattr(linalg, name)(a, *options))


# batchla's function of a positive definite matrix and some columns, and then PyTorch's.
PAIRS = {
    **{x: by_name(x) for x in ("inv", "cholesky", "eigvalsh", "svdvals", "pinv", "cond")},
    **{f"cond {p}": (by_name("cond", p)[0], functools.partial(cond, p)) for p in ("fro", "nuc", 1)},
    "det": of_both(det_near_one),
    "slogdet": of_both(lambda linalg, a: linalg.slogdet(a)[1]),
    "qr": of_both(lambda linalg, a: torch.cat(tuple(linalg.qr(a)))),
    "eigh": of_both(functools.partial(composed, torch.rsqrt)),
    "eigvalsh with b": (lambda a, b: batchla.eigvalsh(a, b=metric(b) + a), pencil_values),
    "sqrtmh": beside_composition(batchla.sqrtmh, torch.sqrt),
    "logmh": beside_composition(batchla.logmh, torch.log),
    "powmh": beside_composition(lambda a: batchla.powmh(a, -0.3), lambda w: w**-0.3),
    "expmh": (lambda a, b: batchla.expmh(a), lambda a, b: theirs.matrix_exp(a)),
    "expm": (lambda a, b: batchla.expm(9 * a.triu()), lambda a, b: theirs.matrix_exp(9 * a.triu())),
    "polar": (
        lambda a, b: batchla.polar(a.roll(1, -1)).u,
        lambda a, b: polar(theirs, a.roll(1, -1)),
    ),
    "svd": of_both(polar),
    "solve": (batchla.solve, theirs.solve),
    "solve pos": (lambda a, b: batchla.solve(a, b, assume_a="pos"), theirs.solve),
    "solve her": (lambda a, b: batchla.solve(a, b, assume_a="her", rcond=1e-9), theirs.solve),
    "tridiagonal": (by_diagonals, lambda a, b: theirs.solve(a.tril(1).triu(-1), b)),
    "banded": (by_band, lambda a, b: theirs.solve(a.tril(1).triu(-2), b)),
    "eig": of_both(general),
    "lstsq": (lambda a, b: batchla.lstsq(a, b)[0], lambda a, b: theirs.lstsq(a, b)[0]),
    "solve_triangular": (
        lambda a, b: batchla.solve_triangular(batchla.cholesky(a), b, lower=True),
        lambda a, b: theirs.solve_triangular(theirs.cholesky(a), b, upper=False),
    ),
    "lu_factor": (
        lambda a, b: batchla.lu_factor(a).solve(b),
        lambda a, b: theirs.lu_solve(*theirs.lu_factor(a), b),
    ),
    "LUResult.inv": (lambda a, b: batchla.lu_factor(a).inv(), by_name("inv")[1]),
    "cholesky_factor": (
        lambda a, b: batchla.cholesky_factor(a).solve(b),
        lambda a, b: torch.cholesky_solve(b, theirs.cholesky(a)),
    ),
    "CholeskyResult.inv": (
        lambda a, b: batchla.cholesky_factor(a).inv(),
        # The tangent of PyTorch's cholesky_inverse is wrong.
        lambda a, b: torch.cholesky_solve(torch.eye(a.shape[-1]).to(a), theirs.cholesky(a)),
    ),
    "qr_factor": (
        lambda a, b: batchla.qr_factor(a).solve(b),
        lambda a, b: theirs.solve_triangular((qr := theirs.qr(a)).R, qr.Q.mH @ b, upper=True),
    ),
}


def derivatives(function, a, b, direction):
    """Return a tangent and a gradient, for each matrix."""

    def of_hermitian(x):
        return function((x + x.mH) / 2, b)

    with torch.autograd.forward_ad.dual_level():
        result = of_hermitian(torch.autograd.forward_ad.make_dual(a, direction))
        tangent = torch.autograd.forward_ad.unpack_dual(result).tangent
    weights = torch.tensor(gaussian(tuple(tangent.shape), "float32")).to(tangent)
    x = a.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(of_hermitian(x), x, weights)
    return [each.reshape(16, -1).cpu() for each in (tangent, gradient)]


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(("n", "condition"), [(3, 10), (3, 1e5), (8, 1e3), (32, 1e5)])
def test_the_error_beside_pytorchs(place, name, dtype, n, condition):
    q = np.linalg.qr(gaussian((16, n, n), dtype))[0]
    a = (q * np.geomspace(1, 1 / condition, n) @ q.mT.conj()).astype(dtype)
    b, direction = gaussian((16, n, 2), dtype, 1), gaussian(a.shape, dtype, 2)
    given = [torch.tensor(x) for x in (a, b, direction)]
    wide = [x.to(torch.promote_types(x.dtype, torch.float64)) for x in given]
    ours = derivatives(PAIRS[name][0], *(x.to(place.torch_device) for x in given))
    peers, exact = (derivatives(PAIRS[name][1], *each) for each in (given, wide))
    for x, peer, expected in zip(ours, peers, exact, strict=True):
        # The matrices share their spectrum, and so the scale of their errors.
        error, bound = ((y - expected).norm(dim=1) for y in (x, peer))
        assert error.median() < 10 * bound.median()
        assert error.norm() < 10 * bound.norm()
