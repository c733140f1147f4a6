"""Tridiagonal and banded systems."""

import operator
from typing import Any

from batchla._frontend.entry import run
from batchla._frontend.errors import singular
from batchla._frontend.signature import Argument, Fusion, Operation
from batchla._ops.common import SOLUTION, Array, B, Backend, Returns, shape_of, with_common_keywords

_SINGULAR = singular("solutions")._replace(
    remedy="Pass return_info=True to get the other solutions."
)
TRIDIAGONAL = Operation(
    "solve_tridiagonal",
    "tridiagonal_solve",
    [Argument("d", "a", "n"), Argument("dl", "below", "n-1"), Argument("du", "above", "n-1"), B],
    [SOLUTION],
    fault=_SINGULAR,
    fusion=Fusion(largest_bytes=256, weight=30),
)
BANDED = Operation(
    "solve_banded", "banded_solve", [Argument("ab", "a", "mn"), B], [SOLUTION], fault=_SINGULAR
)


@with_common_keywords
def solve_tridiagonal(
    dl: Array,
    d: Array,
    du: Array,
    b: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Solve each tridiagonal system. It is stable for any nonsingular matrix.

    For systems that lie along another axis of a grid, pass views from ``moveaxis``, and one as
    `out`. They are not copied.

    Parameters
    ----------
    dl, d, du : (..., n - 1), (..., n) and (..., n - 1) arrays
        The diagonals below the main one, on it and above it.
    b : (..., n, k) or (n,) array
        As in `solve`, pass ``b[..., None]`` for a stack of vectors.

    Returns
    -------
    x : (..., n, k) or (..., n) array
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is singular.

    Examples
    --------
    >>> batchla.solve_tridiagonal([1.0, 1.0], [0.0, 0.0, 1.0], [2.0, 1.0], [4.0, 4.0, 5.0])
    array([1., 2., 3.])
    """
    return run(TRIDIAGONAL, (d, dl, du, b), 0, check, return_info, out, stream, backend)


def _counts(l_and_u: Any) -> tuple[int, int]:
    try:
        lower, upper = map(operator.index, l_and_u)
    except (TypeError, ValueError):
        raise TypeError(
            f"solve_banded: l_and_u must be a pair of integers, not {l_and_u!r}."
        ) from None
    if lower < 0 or upper < 0:
        raise ValueError(
            f"solve_banded: l and u must not be negative, but are {lower} and {upper}."
        )
    return lower, upper


@with_common_keywords
def solve_banded(
    l_and_u: tuple[int, int],
    ab: Array,
    b: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Solve each banded system, which is stored as for SciPy's `solve_banded`.

    Parameters
    ----------
    l_and_u : (int, int)
        How many diagonals lie below the main one, and how many above it.
    ab : (..., l + u + 1, n) array
        ``ab[..., u + i - j, j]`` is the matrix's element (i, j). Its unused corners are not read.
    b : (..., n, k) or (n,) array
        As in `solve`, pass ``b[..., None]`` for a stack of vectors.

    Returns
    -------
    x : (..., n, k) or (..., n) array
        NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is singular.

    Examples
    --------
    >>> batchla.solve_banded((0, 1), [[0.0, 1.0, 1.0], [2.0, 2.0, 2.0]], [4.0, 7.0, 6.0])
    array([1., 2., 3.])
    """
    (lower, upper), shape = _counts(l_and_u), shape_of(ab, "solve_banded: ab")
    if len(shape) > 1 and shape[-2] != lower + upper + 1:
        raise ValueError(
            f"solve_banded: ab has {shape[-2]} rows, but must have l + u + 1 = {lower + upper + 1}."
        )
    return run(BANDED, (ab, b), 0, check, return_info, out, stream, backend, None, float(lower))
