"""Each operation beside JAX's own, and ways to look into JAX's programs. This needs JAX."""

import functools
import re

import numpy as np
import pytest

import batchla

from .matrices import dominant, gaussian

jax = pytest.importorskip("jax", "0.10")
jnp, theirs, scipy = jax.numpy, jax.numpy.linalg, jax.scipy.linalg


def positive(a):
    return a @ a.mT.conj()


def of_both(function):
    return lambda a, b: function(batchla, a), lambda a, b: function(theirs, a)


def by_name(name, *options):
    return of_both(lambda linalg, a: getattr(linalg, name)(a, *options))


def whitened(linalg, a):
    w, v = linalg.eigh(positive(a))
    return w, v / jnp.sqrt(w)[..., None, :] @ v.mT.conj()


def polar(linalg, a):
    u, s, vh = linalg.svd(a)
    return s, u @ vh


def least_squares(a, b):
    return jnp.vectorize(lambda a, b: theirs.lstsq(a, b)[0], signature="(m,n),(m,k)->(n,k)")(a, b)


def unpacked(a, _):
    p, l, u = jnp.vectorize(scipy.lu, signature="(n,n)->(n,n),(n,n),(n,n)")(a)
    return p.astype(a.dtype), l, u


def solve_positive(a, b):
    return theirs.solve(positive(a), b)


# batchla's function of some matrices and columns, and then JAX's.
PAIRS = {
    **{x: by_name(x) for x in ("inv", "det", "slogdet", "qr", "svdvals", "pinv", "cond")},
    "cond fro": by_name("cond", "fro"),
    "matrix_rank": of_both(lambda linalg, a: linalg.matrix_rank(a)[..., None, None] * a),
    "cholesky": of_both(lambda linalg, a: linalg.cholesky(positive(a))),
    "eigvalsh": of_both(lambda linalg, a: linalg.eigvalsh(positive(a))),
    "eigh": of_both(whitened),
    "svd": of_both(polar),
    "matmul": (batchla.matmul, jnp.matmul),
    "solve": (batchla.solve, theirs.solve),
    "solve pos": (lambda a, b: batchla.solve(positive(a), b, assume_a="pos"), solve_positive),
    "lstsq": (lambda a, b: batchla.lstsq(a, b)[0], least_squares),
    "solve_triangular": (
        functools.partial(batchla.solve_triangular, lower=False, trans="C"),
        functools.partial(scipy.solve_triangular, lower=False, trans="C"),
    ),
    "cholesky_solve": (batchla.cholesky_solve, lambda a, b: solve_positive(jnp.tril(a), b)),
    "lu_factor": (lambda a, _: batchla.lu_factor(a).unpack(), unpacked),
    "lu_solve": (lambda a, b: batchla.lu_solve(batchla.lu_factor(a), b), theirs.solve),
    "cholesky_factor": (lambda a, b: batchla.cholesky_factor(positive(a)).solve(b), solve_positive),
    "qr_factor": (lambda a, b: batchla.qr_factor(a, pivot=True).solve(b), theirs.solve),
}


def system(batch, n=3, dtype="float64", seed=0):
    return dominant((*batch, n, n), dtype, seed) / n, gaussian((*batch, n, 2), dtype, seed + 1)


def loss_of(function):
    def loss(*arrays):
        return sum((abs(x + 1) ** 2).sum() for x in jax.tree.leaves(function(*arrays)))

    return loss


def assert_close(found, expected, tolerance=1e-9):
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        x, y = np.asarray(x), np.asarray(y)
        scale = np.nanmax(abs(y.astype(complex)), initial=1)
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * scale, strict=True)


def handler_calls(function, *arrays, platform=None):
    """Return the target of each call of batchla's handler in a function's program."""
    program = jax.jit(function).trace(*arrays).lower(lowering_platforms=platform and (platform,))
    return re.findall(r"custom_call @(batchla\w*)", program.as_text())
