"""Stored QR factors, and what is computed from them."""

from dataclasses import dataclass
from typing import Any, Literal

from batchla._core.table import COLUMN_PIVOTING, FACTORED, TRANSPOSE
from batchla._frontend.entry import run
from batchla._frontend.errors import rank_deficient
from batchla._frontend.flags import is_set
from batchla._frontend.signature import Argument, Operation
from batchla._ops.common import (
    DIRECT,
    PRIOR,
    SOLUTION,
    TALL_B,
    Array,
    Backend,
    Returns,
    chosen,
    with_common_keywords,
)
from batchla._ops.stored import Stored

TAU, ORDER = Argument("tau", "tau", "r"), Argument("pivots", "pivots", "n")
REDUCED_Q, COMPLETE_Q = Argument("Q", "q", "mr"), Argument("Q", "q", "mm")
REDUCED_R = Argument("R", "r", "rn")


def _stored(
    name: str, routine: str, more: list[Argument], output: Argument, **rest: Any
) -> Operation:
    inputs = [Argument("factors", "a", "mn"), TAU, PRIOR, *more]
    return Operation(
        f"QRResult.{name}", routine, inputs, [output], flags=FACTORED, fusion=DIRECT, **rest
    )


FORM_Q = {
    "reduced": _stored("q", "form_q", [], REDUCED_Q),
    "complete": _stored("q", "form_q", [], COMPLETE_Q),
}
_R = _stored("r", "form_r", [], REDUCED_R)
APPLY_Q = _stored("apply_q", "apply_q", [TALL_B], Argument("x", "x", "mk"))
QR_SOLVE = _stored("solve", "qr_solve", [TALL_B], SOLUTION, fault=rank_deficient("solutions"))
PIVOTED_QR_SOLVE = _stored("solve", "qr_solve", [ORDER, TALL_B], SOLUTION, fault=QR_SOLVE.fault)


@dataclass(frozen=True, eq=False, repr=False)
class QRResult(Stored):
    """The factors from `qr_factor`, in LAPACK's packed form.

    Q is the product of the reflectors ``I - tau[k] * outer(v, v.conj())``, in the order of k. Each
    v is 0 above row k, 1 in row k, and ``factors[:, k]`` below it.

    Attributes
    ----------
    factors : (..., m, n) array
        R on and above the diagonal, and the reflectors below it.
    tau : (..., min(m, n)) array
    pivots : (..., n) int32 array or None
        With pivoting, column j of Q R is the matrix's column ``pivots[j]``.
    info : (...) int32 array
        0, or -1 if the matrix was not finite.
    """

    __module__ = "batchla"

    factors: Array
    tau: Array
    pivots: Array | None
    info: Array

    def _run(self, operation: Operation, more: tuple[Array, ...], *rest: Any) -> Any:
        return run(operation, (self.factors, self.tau, self.info, *more), *rest)

    @with_common_keywords
    def q(
        self,
        mode: Literal["reduced", "complete"] = "reduced",
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Return Q: (..., m, min(m, n)) if `mode` is "reduced", or (..., m, m) if "complete"."""
        operation = chosen("QRResult.q", "mode", mode, FORM_Q)
        return self._run(operation, (), 0, check, return_info, out, stream, backend)

    @with_common_keywords
    def r(
        self,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Return R, of shape (..., min(m, n), n)."""
        return self._run(_R, (), 0, check, return_info, out, stream, backend)

    @with_common_keywords
    def apply_q(
        self,
        b: Array,
        adjoint: bool = False,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Multiply b by the complete, m x m Q, or by its conjugate transpose, without forming it.

        Parameters
        ----------
        b : (..., m, k) or (m,) array
        adjoint : bool

        Returns
        -------
        (..., m, k) or (..., m) array
        """
        flags = TRANSPOSE if is_set("QRResult.apply_q", "adjoint", adjoint) else 0
        return self._run(APPLY_Q, (b,), flags, check, return_info, out, stream, backend)

    @with_common_keywords
    def solve(
        self,
        b: Array,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Return the x that minimises the 2-norm of ``a @ x - b``, for a of full column rank.

        Parameters
        ----------
        b : (..., m, k) or (m,) array

        Returns
        -------
        x : (..., n, k) or (..., n) array
            NaN for a matrix that fails.

        Raises
        ------
        LinAlgError
            If m < n, or R has a zero on its diagonal.
        """
        keywords = check, return_info, out, stream, backend
        if self.pivots is None:
            return self._run(QR_SOLVE, (b,), 0, *keywords)
        return self._run(PIVOTED_QR_SOLVE, (self.pivots, b), COLUMN_PIVOTING, *keywords)
