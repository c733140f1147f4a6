"""The error for matrices that fail."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchla._core.table import NEEDS_FINITE

if TYPE_CHECKING:
    from batchla._frontend.signature import Operation

NOT_FINITE, BAD_PIVOTS = -1, -2
ONE_SIZE = "A batch's matrices must have one size. Make a stack and a call for each size."


class Fault(NamedTuple):
    """How to word a positive `info`. `cause` has a place for it."""

    state: str
    cause: str
    remedy: str
    past_n: Fault | None = None  # For an `info` above the matrices' size n, less n.
    culprit: int = 0  # Which input it is about.

    def of(self, info: int, n: int) -> tuple[Fault, int]:
        """Return the fault that words an `info`, and the number for its cause."""
        return (self.past_n, info - n) if self.past_n and info > n else (self, info)


def _remedy(results: str) -> str:
    return f"Pass return_info=True to get the other {results}."


def singular(results: str) -> Fault:
    other = "pinv" if results == "inverses" else "lstsq"
    remedy = f"{_remedy(results).removesuffix('.')}, or use {other}."
    return Fault("singular", "pivot {} is exactly zero", remedy)


def rank_deficient(results: str) -> Fault:
    return singular(results)._replace(state="rank-deficient")


def not_positive_definite(results: str) -> Fault:
    cause = "leading minor of order {} is not positive"
    return Fault("not positive definite", cause, _remedy(results))


def not_converged(results: str) -> Fault:
    return Fault("unconverged", "iteration reached its limit", _remedy(results))


def ill_conditioned(results: str) -> Fault:
    return singular(results)._replace(state="ill-conditioned", cause="estimate is below rcond")


def outside_domain(value: str) -> Fault:
    remedy = f"{_remedy('results').removesuffix('.')}, or pass floor."
    return Fault("outside the domain", f"spectrum has a value that {value}", remedy)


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


def raises(operation: Operation, info: Any) -> Any:
    """Whether each status, in an array of any library, makes a checked call raise."""
    return info != 0 if operation.flags & NEEDS_FINITE else (info != 0) & (info != NOT_FINITE)


def failure(
    error: type[LinAlgError],
    operation: Operation,
    shapes: Sequence[tuple[int, ...]],
    codes: NDArray[np.int32],
    info: Any,
) -> ValueError:
    """Describe the first failure, given the inputs' shapes. `codes` is `info` on the host."""
    assert operation.fault is not None
    if (least := codes.min()) < BAD_PIVOTS:
        return ValueError(
            f"{operation.name}: info holds {least}, which is no status of a matrix. Give stored "
            "factors the info that they came with, or 0."
        )
    needs_finite = bool(operation.flags & NEEDS_FINITE)
    bad_pivots, not_finite = codes == BAD_PIVOTS, (codes == NOT_FINITE) & needs_finite
    bad_input = bad_pivots | not_finite
    indices = np.argwhere(raises(operation, codes))
    reported = np.argwhere(bad_input) if bad_input.any() else indices
    first = tuple(reported[0])
    fault, number = operation.fault.of(codes[first], shapes[0][-1])
    state, cause, culprits = fault.state, fault.cause, {fault.culprit}
    if not_finite.any():
        state, cause = "not finite", "elements include a NaN or an infinity"
        culprits.add((fault.past_n or fault).culprit)

    def named(culprit: int) -> str:
        batch = shapes[culprit][: -len(operation.inputs[culprit].letters)]
        own = zip(first[len(first) - len(batch) :], batch, strict=True)
        index = ", ".join(str(i if extent > 1 else 0) for i, extent in own)
        return operation.inputs[culprit].name + (f"[{index}]" if index else "")

    matrix = " or ".join(map(named, sorted(culprits)))
    count = f"{operation.name}: {len(reported)} of {codes.size} matrices"
    one = len(reported) == 1
    if bad_pivots.any():
        repeated = " or repeated" if operation.routine == "qr_solve" else ""
        message = (
            f"{count} {'has' if one else 'have'} a pivot that is out of range{repeated}; "
            f"the first is {matrix}.\n"
            "Pivots count from 0. PyTorch's and LAPACK's count from 1: subtract 1."
        )
    else:
        message = (
            f"{count} {'is' if one else 'are'} {state}; the first is {matrix}, whose "
            f"{cause.format(number)}.\n{fault.remedy}"
        )
    return error(message, info, indices)
