"""Operands that suit any declared operation, whether or not a public function shows them."""

import inspect

import numpy as np

import batchla
from batchla._core.table import FACTORED, HERMITIAN

from .matrices import dominant, gaussian, hermitian


def operands_for(operation, n, dtype, count=4):
    """Its matrices are n x n, and it has two right-hand sides."""
    a = dominant((count, n, n), dtype) + gaussian((count, n, n), dtype, 3) / 2
    if operation.routine.startswith(("expm", "hermitian", "function")):
        a = a / max(4 * n, 1)
    dtype, a = (a.real.dtype, a.real.copy()) if operation.name == "nearest_rotation" else (dtype, a)
    a = hermitian(a) if operation.flags & HERMITIAN else a
    given = {
        "a": a,
        "below": gaussian((count, max(n - 1, 0)), dtype, 5),
        "above": gaussian((count, max(n - 1, 0)), dtype, 6),
        "metric": hermitian(dominant((count, n, n), dtype, 4)),
        **{x: gaussian(a.shape, dtype, i) for i, x in enumerate(["direction", "second", "third"])},
        "b": gaussian((count, n, 2), dtype, 1),
        "pivots": np.tile(np.arange(n, dtype="int32")[::-1], (count, 1)),
        "prior": np.zeros(count, "int32"),
        **dict.fromkeys(["cutoff", "atol"], np.full(count, 1e-9)),
    }
    if operation.flags & FACTORED and operation.name.startswith("QR"):
        stored = batchla.qr_factor(a)
        given.update(a=stored.factors, tau=stored.tau)
    if operation.routine == "tridiagonal_solve":
        given["a"] = a.diagonal(0, 1, 2).copy()
    if operation.routine == "banded_solve":  # An upper triangle, whose diagonal is the last row.
        given["a"] = np.stack([given["direction"].sum(axis=1) / 4, a.diagonal(0, 1, 2)], axis=1)
    arrays = [given[x.operand] for x in operation.inputs]
    pairs = zip(arrays, operation.inputs, strict=True)
    return [x[..., 0].copy() if x.ndim > len(argument.letters) + 1 else x for x, argument in pairs]


def public_arguments(function, put=np.asarray):
    """Arguments by name that suit a public function or method, for one 3 x 3 matrix."""
    eye = np.eye(3)
    arrays = dict.fromkeys(["a", "A", "b", "x", "factor"], eye)
    arrays |= {"dl": np.zeros(2), "d": np.ones(3), "du": np.zeros(2), "ab": eye + 1 + eye[:, [1]]}
    given = {name: put(x) for name, x in arrays.items()} | {"l_and_u": (1, 1), "p": 2}
    given |= {"factors": batchla.lu_factor(put(eye)), "lower": True, "assume_a": "pos"}
    return {name: x for name, x in given.items() if name in inspect.signature(function).parameters}
