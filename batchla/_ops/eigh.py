"""Eigenvalues and eigenvectors of Hermitian matrices."""

from typing import Any, NamedTuple

from batchla._core.table import VECTORS
from batchla._frontend.entry import run
from batchla._frontend.errors import Fault, not_converged, not_positive_definite
from batchla._frontend.signature import Argument, Operation
from batchla._ops.common import (
    ITERATIVE,
    SQUARE,
    TRIANGLES,
    Array,
    Backend,
    Returns,
    Triangle,
    chosen,
    with_common_keywords,
)


class EighResult(NamedTuple):
    """From `eigh`."""

    eigenvalues: Array
    eigenvectors: Array


_VALUES = Argument("eigenvalues", "values", "n")
_UNCONVERGED = not_converged("results")


def _declare(routine: str, fault: Fault, *inputs: Argument) -> tuple[Operation, Operation]:
    shared: dict[str, Any] = {"fault": fault, "fusion": ITERATIVE}
    outputs = [_VALUES, Argument("eigenvectors", "vectors", "nn")]
    return (
        Operation("eigh", routine, inputs, outputs, flags=VECTORS, result=EighResult, **shared),
        Operation("eigvalsh", routine, inputs, [_VALUES], **shared),
    )


EIGH, EIGVALSH = _declare("eigh", _UNCONVERGED, SQUARE)
GENERALIZED_EIGH, GENERALIZED_EIGVALSH = _declare(
    "generalized_eigh",
    _UNCONVERGED._replace(past_n=not_positive_definite("results")._replace(culprit=1)),
    SQUARE,
    Argument("b", "metric", "nn"),
)


def _triangle(name: str, UPLO: object) -> int:
    if isinstance(UPLO, list) or (hasattr(UPLO, "shape") and UPLO.shape):
        raise ValueError(
            f"{name}: its second argument is UPLO, as in NumPy, but is an array. For SciPy's "
            f"generalised problem, write {name}(a, b=b)."
        )
    return chosen(name, "UPLO", UPLO, TRIANGLES)


@with_common_keywords
def eigh(
    a: Array,
    UPLO: Triangle = "L",
    *,
    b: Array | None = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[EighResult]:
    """Return the eigenvalues and orthonormal eigenvectors of each Hermitian matrix.

    Parameters
    ----------
    a : (..., n, n) array
    UPLO : {"L", "U"}
        The triangle to read. The diagonal's imaginary part is not read.
    b : (..., n, n) array, optional
        Hermitian positive definite matrices, of which the same triangle is read. The problem is
        then ``a @ v = w * (b @ v)``, and the vectors are orthonormal with `b` between them.

    Returns
    -------
    eigenvalues, eigenvectors : (..., n) and (..., n, n) arrays, in a named tuple
        The values are real and rising, and column k is the vector of value k. NaN for a matrix
        that fails.

    Raises
    ------
    LinAlgError
        If a matrix is not finite, or its iteration does not converge. Also if `b` is not positive
        definite, for which ``info`` is n plus its pivot.

    Examples
    --------
    >>> batchla.eigh([[2.0, 1.0], [1.0, 2.0]]).eigenvalues
    array([1., 3.])
    """
    flags = _triangle("eigh", UPLO)
    operation, operands = (EIGH, (a,)) if b is None else (GENERALIZED_EIGH, (a, b))
    return run(operation, operands, flags, check, return_info, out, stream, backend)


@with_common_keywords
def eigvalsh(
    a: Array,
    UPLO: Triangle = "L",
    *,
    b: Array | None = None,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Return the eigenvalues of `eigh`, of shape (..., n), without the work for its vectors.

    Examples
    --------
    >>> batchla.eigvalsh([[2.0, 1.0], [1.0, 2.0]])
    array([1., 3.])
    """
    flags = _triangle("eigvalsh", UPLO)
    operation, operands = (EIGVALSH, (a,)) if b is None else (GENERALIZED_EIGVALSH, (a, b))
    return run(operation, operands, flags, check, return_info, out, stream, backend)
