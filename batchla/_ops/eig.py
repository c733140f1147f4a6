"""Eigenvalues, eigenvectors and Schur forms of any square matrices."""

from typing import Any, Literal, NamedTuple

from batchla._core.table import VECTORS
from batchla._frontend.entry import run
from batchla._frontend.errors import not_converged
from batchla._frontend.signature import Argument, Fusion, Operation
from batchla._ops.common import SQUARE, Array, Backend, Returns, chosen, with_common_keywords


class EigResult(NamedTuple):
    """From `eig`."""

    eigenvalues: Array
    eigenvectors: Array


class SchurResult(NamedTuple):
    """From `schur`."""

    T: Array
    Z: Array


_SHARED: dict[str, Any] = {"fault": not_converged("results"), "fusion": Fusion(200, 20)}
_VALUES, _VECTORS = (
    Argument("eigenvalues", "values", "n"),
    Argument("eigenvectors", "vectors", "nn"),
)
EIG = Operation(
    "eig", "eig", [SQUARE], [_VALUES, _VECTORS], flags=VECTORS, result=EigResult, **_SHARED
)
EIGVALS = Operation("eigvals", "eig", [SQUARE], [_VALUES], **_SHARED)
_FORM = [Argument("T", "t", "nn"), Argument("Z", "z", "nn")]
SCHURS = {
    output: Operation("schur", routine, [SQUARE], _FORM, result=SchurResult, **_SHARED)
    for output, routine in [("real", "schur"), ("complex", "complex_schur")]
}
SCHURS |= {"r": SCHURS["real"], "c": SCHURS["complex"]}


@with_common_keywords
def eig(
    a: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[EigResult]:
    """Return the eigenvalues and right eigenvectors of each square matrix.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    eigenvalues, eigenvectors : (..., n) and (..., n, n) complex arrays, in a named tuple
        The values are in no particular order. Column j is a vector for value j, of length 1, whose
        largest element is real. A real matrix's complex values and vectors come in exactly
        conjugate pairs, side by side, with the positive imaginary part first. Both results are NaN
        for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> batchla.eig([[0.0, -1.0], [1.0, 0.0]]).eigenvalues
    array([0.+1.j, 0.-1.j])
    """
    return run(EIG, (a,), 0, check, return_info, out, stream, backend)


@with_common_keywords
def eigvals(
    a: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the eigenvalues of each square matrix, as `eig` does, but with no vectors.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    (..., n) complex array

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> batchla.eigvals([[1.0, 5.0], [0.0, 2.0]])
    array([1.+0.j, 2.+0.j])
    """
    return run(EIGVALS, (a,), 0, check, return_info, out, stream, backend)


@with_common_keywords
def schur(
    a: Array,
    output: Literal["real", "complex", "r", "c"] = "real",
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[SchurResult]:
    """Factor each square matrix as ``Z @ T @ Z.mT.conj()``, as SciPy's `schur` does.

    It does not sort the eigenvalues, and has no derivative.

    Parameters
    ----------
    a : (..., n, n) array
    output : {"real", "complex"}
        Whether a real matrix has real factors. A complex one always has complex factors.

    Returns
    -------
    T, Z : (..., n, n) arrays, in a named tuple
        `Z` is unitary and `T` is upper triangular, but a real `T` has a 2 x 2 block on its diagonal
        for each pair of complex eigenvalues. Both are NaN for a matrix that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge.

    Examples
    --------
    >>> batchla.schur([[1.0, 0.0], [5.0, 2.0]]).T
    array([[2., 5.],
           [0., 1.]])
    """
    operation = chosen("schur", "output", output, SCHURS)
    return run(operation, (a,), 0, check, return_info, out, stream, backend)
