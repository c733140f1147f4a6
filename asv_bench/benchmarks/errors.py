"""The relative error of each matrix's result, which rounding alone keeps to about n epsilon."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg


def _norm(x: Any) -> Any:
    return np.linalg.matrix_norm(x, ord=1)


def _adjoint(x: Any) -> Any:
    return x.mT.conj()


def _identity(a: Any) -> Any:
    return np.eye(a.shape[-1])


def _difference(x: Any, expected: Any) -> Any:
    return _norm(x - expected) / _norm(expected)


def _lu(a: Any, lu: Any, *_: Any) -> Any:
    """Column sums do not depend on the order of rows, nor so on how a library counts pivots."""
    product = (np.tril(lu, -1) + _identity(a)) @ np.triu(lu)
    return np.abs(product.sum(axis=1) - a.sum(axis=1)).max(axis=1) / _norm(a)


def _solution(a: Any, b: Any, x: Any) -> Any:
    return _norm(b - a @ x) / (_norm(a) * _norm(x))


def _inverse(a: Any, x: Any) -> Any:
    error = np.minimum(_norm(_identity(a) - a @ x), _norm(_identity(a) - x @ a))
    return error / (_norm(a) * _norm(x))


def _logarithm(a: Any, logarithm: Any) -> Any:
    expected = np.linalg.slogdet(a).logabsdet
    return np.abs(logarithm - expected) / (np.linalg.cond(a, 1).real + np.abs(expected))


def _orthonormal_times(a: Any, q: Any, rest: Any) -> Any:
    return np.maximum(_difference(q @ rest, a), _norm(_adjoint(q) @ q - _identity(q)))


def _packed_qr(a: Any, factors: Any, *_: Any) -> Any:
    return _difference(_adjoint(np.triu(factors)) @ np.triu(factors), _adjoint(a) @ a)


def _svd(a: Any, u: Any, s: Any, vh: Any) -> Any:
    return _orthonormal_times(a, u, s[..., None] * vh[:, : s.shape[1]])


def _values(x: Any, expected: Any) -> Any:
    return np.abs(x - expected).max(axis=1) / np.abs(expected).max(axis=1)


def _least_squares(a: Any, b: Any, x: Any) -> Any:
    return _norm(_adjoint(a) @ (b - a @ x)) / (_norm(a.mT) * (_norm(a) * _norm(x) + _norm(b)))


def _pencil(a: Any, b: Any, w: Any, v: Any) -> Any:
    error = _norm(a @ v - b @ v * w[..., None, :]) / (_norm(a) * _norm(v))
    return np.maximum(error, _norm(_adjoint(v) @ b @ v - _identity(a)))


def _rotation(a: Any, r: Any) -> Any:
    turned = r.mT @ a
    return _orthonormal_times(a, r, (turned + turned.mT) / 2) + (np.linalg.det(r) < 0)


def _eigenvalues(a: Any, w: Any) -> Any:
    """The first two sums of their powers."""
    errors = [
        np.abs((w**k).sum(axis=1) - np.linalg.trace(x)) / _norm(a) ** k
        for k, x in ((1, a), (2, a @ a))
    ]
    return np.maximum(*errors)


def _banded(ab: Any, b: Any, x: Any) -> Any:
    upper = ab.shape[1] // 2
    rows = np.arange(ab.shape[2]) + np.arange(-upper, upper + 1)[:, None]
    terms = (ab * (rows == rows % ab.shape[2]))[..., None] * x[:, None]
    product = sum(np.roll(terms[:, k], k - upper, axis=1) for k in range(ab.shape[1]))
    return _norm(b - product) / (_norm(ab) * _norm(x))


def _tridiagonal(dl: Any, d: Any, du: Any, b: Any, x: Any) -> Any:
    return _banded(np.stack([np.roll(du, 1, axis=1), d, np.roll(dl, -1, axis=1)], axis=1), b, x)


def _estimate(a: Any, rcond: Any) -> Any:
    """By how much it is below the true value, or far above it."""
    true = 1 / np.linalg.cond(a, 1).real
    return np.maximum(true - rcond, rcond - 10 * true)


# Each takes the operands and then the results.
ERRORS: dict[str, Callable[..., Any]] = {
    "matmul": lambda a, b, x: _norm(x - a @ b) / (_norm(a) * _norm(b)),
    "lu": _lu,
    **dict.fromkeys(["solve", "lu_solve", "pos_solve", "rcond_solve", "sym_solve"], _solution),
    "eigvals": _eigenvalues,
    "eig": lambda a, w, v: _norm(a @ v - v * w[:, None]) / (_norm(a) * _norm(v)),
    "schur": lambda a, t, z: _orthonormal_times(a, z, t @ _adjoint(z)),
    "banded": _banded,
    "tridiagonal": _tridiagonal,
    "rcond": _estimate,
    "inv": _inverse,
    "pinv": lambda a, x: _difference(a @ x @ a, a) / (_norm(a) * _norm(x)),
    "det": lambda a, det: _logarithm(a, np.log(np.abs(det))),
    "slogdet": lambda a, _, logarithm: _logarithm(a, logarithm),
    "cholesky": lambda a, l: _difference(l @ _adjoint(l), a),
    "cho_solve": lambda l, b, x: _solution(np.tril(l) @ _adjoint(np.tril(l)), b, x),
    "trisolve": lambda l, b, x: _solution(np.tril(l), b, x),
    "qr": _orthonormal_times,
    "qr_factor": _packed_qr,
    **dict.fromkeys(["svd", "thin_svd"], _svd),
    "svdvals": lambda a, s: _values(s, np.linalg.svdvals(a)),
    "eigh": lambda a, w, v: _orthonormal_times(a, v, w[..., None] * _adjoint(v)),
    "eigvalsh": lambda a, w: _values(w, np.linalg.eigvalsh(a)),
    "eigh_gen": _pencil,
    "expm": lambda a, x: _difference(x, scipy.linalg.expm(a)),
    "invsqrtmh": lambda a, x: _norm(x @ a @ x - _identity(a)),
    "logmh": lambda a, x: _difference(scipy.linalg.expm(x.astype(a.dtype)), a) / _norm(x),
    "polar": _orthonormal_times,
    "nearest_rotation": _rotation,
    "lstsq": _least_squares,
    "matrix_rank": lambda a, rank: np.abs(rank - np.linalg.matrix_rank(a)),
    "cond": lambda a, cond: np.abs(1 / cond - 1 / np.linalg.cond(a)),
}
