"""The singular value decomposition, and condition numbers."""

import itertools
import math
from typing import Any, Literal, NamedTuple

from batchla._core.table import COMPLETE, HERMITIAN, SMALLEST, TRANSPOSE, VECTORS
from batchla._frontend.entry import run
from batchla._frontend.errors import not_converged
from batchla._frontend.flags import is_set
from batchla._frontend.signature import Argument, Operation
from batchla._ops.common import (
    ITERATIVE,
    MATRIX,
    SQUARE,
    Array,
    Backend,
    Returns,
    chosen,
    with_common_keywords,
)


class SVDResult(NamedTuple):
    """From `svd`."""

    U: Array
    S: Array
    Vh: Array


def _svd(name: str, full: bool, vectors: bool, hermitian: bool) -> Operation:
    flags, outputs = HERMITIAN if hermitian else 0, [Argument("S", "values", "r")]
    if vectors:
        u, vh = ("nn", "nn") if hermitian else ("mm", "nn") if full else ("mr", "rn")
        flags |= VECTORS | (COMPLETE if full else 0)
        outputs = [Argument("U", "u", u), *outputs, Argument("Vh", "vh", vh)]
    inputs, fault = [SQUARE if hermitian else MATRIX], not_converged("results")
    return Operation(
        name, "svd", inputs, outputs, flags=flags, result=SVDResult, fault=fault, fusion=ITERATIVE
    )


def _cond(routine: str, flags: int = 0) -> Operation:
    inputs = [Argument("x", "a", "mn" if routine == "cond" else "nn")]
    outputs = [Argument("c", "condition", "")]
    fault = not_converged("numbers")
    return Operation("cond", routine, inputs, outputs, flags=flags, fault=fault, fusion=ITERATIVE)


SVDS = {options: _svd("svd", *options) for options in itertools.product([False, True], repeat=3)}
SVDVALS = _svd("svdvals", False, False, False)
_NORMS = {
    None: _cond("cond"),
    2: _cond("cond"),
    -2: _cond("cond", SMALLEST),
    1: _cond("sum_cond"),
    -1: _cond("sum_cond", SMALLEST),
    math.inf: _cond("sum_cond", TRANSPOSE),
    -math.inf: _cond("sum_cond", TRANSPOSE | SMALLEST),
    "fro": _cond("frobenius_cond"),
    "f": _cond("frobenius_cond"),
    "nuc": _cond("nuclear_cond"),
}


@with_common_keywords
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[SVDResult | Array]:
    """Factor each matrix as U S Vh.

    Parameters
    ----------
    a : (..., m, n) array
    full_matrices : bool
        Make U and Vh square. For a tall or wide matrix, False is much faster.
    compute_uv : bool
        If false, return only S.
    hermitian : bool
        The matrices are Hermitian. Only their lower triangles are read.

    Returns
    -------
    U, S, Vh : (..., m, m), (..., r) and (..., n, n) arrays, in a named tuple
        With r = min(m, n). Without `full_matrices`, U is (..., m, r) and Vh is (..., r, n). S is
        real and falling. U's columns and Vh's rows are orthonormal, whatever the matrix's rank.
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> u, s, vh = batchla.svd([[3.0, 0.0], [0.0, -4.0], [0.0, 0.0]])
    >>> u.shape, s
    ((3, 3), array([4., 3.]))
    """
    operation = SVDS[
        is_set("svd", "full_matrices", full_matrices),
        is_set("svd", "compute_uv", compute_uv),
        is_set("svd", "hermitian", hermitian),
    ]
    return run(operation, (a,), 0, check, return_info, out, stream, backend)


@with_common_keywords
def svdvals(
    a: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the S of `svd`, of shape (..., min(m, n)), without the work for its vectors.

    Examples
    --------
    >>> batchla.svdvals([[3.0, 0.0], [0.0, -4.0]])
    array([4., 3.])
    """
    return run(SVDVALS, (a,), 0, check, return_info, out, stream, backend)


@with_common_keywords
def cond(
    x: Array,
    p: float | Literal["fro", "f", "nuc"] | None = None,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return each matrix's norm times its inverse's.

    Parameters
    ----------
    x : (..., m, n) array
        Square, unless `p` is None, 2 or -2.
    p : {None, 2, -2, 1, -1, inf, -inf, "fro", "nuc"}
        The norm, as in NumPy. None is 2.

    Returns
    -------
    (...) real array
        Very large or infinite for a singular matrix, and NaN for one that fails.

    Raises
    ------
    LinAlgError
        If a matrix is empty or not finite, or its iteration does not converge.

    Examples
    --------
    >>> batchla.cond([[[4.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.0, 0.0]]])
    array([ 4., inf])
    """
    return run(chosen("cond", "p", p, _NORMS), (x,), 0, check, return_info, out, stream, backend)
