"""The error for matrices that fail."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from batchla._signature import Operation

BAD_PIVOTS = -2


class Fault(NamedTuple):
    """How to word a positive `info`. `cause` has a place for it."""

    state: str
    cause: str
    remedy: str


def singular(results: str) -> Fault:
    remedy = f"Pass return_info=True to get the other {results}."
    return Fault("singular", "pivot {} is exactly zero", remedy)


def rank_deficient(results: str) -> Fault:
    return singular(results)._replace(state="rank-deficient")


def not_positive_definite(results: str) -> Fault:
    cause = "leading minor of order {} is not positive"
    return Fault("not positive definite", cause, singular(results).remedy)


class LinAlgError(np.linalg.LinAlgError):
    """Raised when matrices of a batch fail, or when an operand is no stack of the right matrices.

    Attributes
    ----------
    info : array or None
        Each matrix's status, in the operands' library and on their device. None for a wrong shape.
    indices : numpy.ndarray or None
        The batch index of each failure, one to a row, on the host. None for a wrong shape.
    """

    __module__ = "batchla"

    def __init__(
        self, message: str = "", info: Any = None, indices: NDArray[np.intp] | None = None
    ) -> None:
        super().__init__(message)
        self.info = info
        self.indices = indices


def failure(
    operation: Operation, a_batch: tuple[int, ...], codes: NDArray[np.int32], info: Any
) -> LinAlgError:
    """Describe the first failure. `codes` is `info` on the host."""
    bad_pivots = codes == BAD_PIVOTS
    indices = np.argwhere((codes > 0) | bad_pivots)
    reported = np.argwhere(bad_pivots) if bad_pivots.any() else indices
    first = tuple(reported[0])

    own = zip(first[len(first) - len(a_batch) :], a_batch, strict=True)
    index = ", ".join(str(i if extent > 1 else 0) for i, extent in own)
    matrix = operation.inputs[0].name + (f"[{index}]" if index else "")
    count = f"{operation.name}: {len(reported)} of {codes.size} matrices"
    one = len(reported) == 1
    if bad_pivots.any():
        message = (
            f"{count} {'has' if one else 'have'} a pivot that is out of range; the first is "
            f"{matrix}.\nPivots count from 0. PyTorch's and LAPACK's count from 1: subtract 1."
        )
    else:
        assert operation.fault is not None
        state, cause, remedy = operation.fault
        message = (
            f"{count} {'is' if one else 'are'} {state}; the first is {matrix}, whose "
            f"{cause.format(codes[first])}.\n{remedy}"
        )
    return LinAlgError(message, info, indices)
