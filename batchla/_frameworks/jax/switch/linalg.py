"""JAX's factorizations and triangular solves, by batchla's functions."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.lax import linalg

from batchla._frameworks.jax.switch.gains import Match
from batchla._ops.banded import solve_tridiagonal
from batchla._ops.cholesky import cholesky
from batchla._ops.common import Trans
from batchla._ops.eig import eig, eigvals
from batchla._ops.eigh import eigh
from batchla._ops.lu import lu_factor
from batchla._ops.qr import qr, qr_factor
from batchla._ops.qr_result import QRResult
from batchla._ops.svd import svd
from batchla._ops.triangular import solve_triangular

# JAX keeps a call with any of these.
_UNLESS_SET = {"algorithm", "subset_by_index", "pivoting", "compute_left_eigenvectors"}
_UNLESS_SET |= {"implementation", "perturb_singular"}
# JAX itself has no use for these in the other calls, once it lowers them.
_IGNORED = {"sort_eigenvalues", "use_magma", "enable_eigvec_derivs"}


def _lu(a: Any) -> list[Any]:
    lu, pivots = lu_factor(a)
    return [lu, pivots, linalg.lu_pivots_to_permutation(pivots, a.shape[-2])]


def _triangular_solve(
    a: Any,
    b: Any,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> list[Any]:
    """X A = B is the transpose of a system with its matrix on the left."""
    transposes = transpose_a == left_side
    trans: Trans = "N" if not transposes else "C" if conjugate_a else "T"
    a = a.conj() if conjugate_a and not transposes else a
    by = functools.partial(solve_triangular, lower=lower, trans=trans, unit_diagonal=unit_diagonal)
    return [by(a, b) if left_side else by(a, b.mT).mT]


def _geqrf(a: Any) -> list[Any]:
    stored = qr_factor(a)
    return [stored.factors, stored.tau]


def _reflectors(a: Any, taus: Any) -> QRResult:
    return QRResult(a, taus, None, 0)


def _ormqr(a: Any, taus: Any, c: Any, *, left: bool, transpose: bool) -> list[Any]:
    apply = _reflectors(a[..., : taus.shape[-1]], taus).apply_q
    return [apply(c, transpose) if left else apply(c.mT.conj(), not transpose).conj().mT]


def _householder_product(a: Any, taus: Any) -> list[Any]:
    """A reflector with a tau of zero is the identity."""
    lacking = [(0, 0)] * (taus.ndim - 1) + [(0, a.shape[-1] - taus.shape[-1])]
    return [_reflectors(a, jax.numpy.pad(taus, lacking)).q()]


def _svd(a: Any, *, full_matrices: bool, compute_uv: bool) -> list[Any]:
    found = svd(a, full_matrices, compute_uv)
    return [found.S, found.U, found.Vh] if compute_uv else [found]


# By the name of a primitive: its results from its operands and parameters.
REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "lu": _lu,
    "cholesky": lambda a: [cholesky(a)],
    "triangular_solve": _triangular_solve,
    "qr": lambda a, full_matrices: [*qr(a, "complete" if full_matrices else "reduced")],
    "geqrf": _geqrf,
    "householder_product": _householder_product,
    "ormqr": _ormqr,
    "eigh": lambda a, lower: [*eigh(a, "L" if lower else "U")][::-1],
    "eig": lambda a, compute_right_eigenvectors: (
        [*eig(a)] if compute_right_eigenvectors else [eigvals(a)]
    ),
    "svd": _svd,
    "tridiagonal_solve": lambda dl, d, du, b: [solve_tridiagonal(dl[..., 1:], d, du[..., :-1], b)],
}


def match(name: str, types: Sequence[Any], options: dict[str, Any]) -> Match | None:
    if any(options.get(key) not in (None, False) for key in _UNLESS_SET):
        return None
    known = {key: x for key, x in options.items() if key not in _UNLESS_SET | _IGNORED}
    dims = types[0].ndim - (1 if name == "tridiagonal_solve" else 2)
    size, count = max(max(x.shape[dims:]) for x in types), math.prod(types[0].shape[:dims])
    return Match(functools.partial(REPLACEMENTS[name], **known), size, count)
