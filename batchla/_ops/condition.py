"""The condition estimate, and the operations of `solve` and `inv` that may make one."""

from typing import Any

from batchla._core.table import NO_PIVOTING, TRANSPOSE
from batchla._frontend.entry import run
from batchla._frontend.errors import Fault, ill_conditioned, not_positive_definite, singular
from batchla._frontend.signature import Argument, Fusion, Operation
from batchla._ops.common import (
    INVERSE,
    SOLUTION,
    SQUARE,
    Array,
    B,
    Backend,
    Returns,
    finite_number,
    with_common_keywords,
)

_IN_A_THREAD = Fusion(largest_bytes=800, weight=4)


def _solve(routine: str, flags: int, fault: Fault, fusion: Fusion | None) -> Operation:
    fault = fault._replace(past_n=ill_conditioned("solutions"))
    return Operation(
        "solve", routine, [SQUARE, B], [SOLUTION], flags=flags, fault=fault, fusion=fusion
    )


# By `assume_a`.
SOLVES = {
    "gen": _solve("conditioned_solve", 0, singular("solutions"), _IN_A_THREAD),
    "pos": _solve("symmetric_solve", NO_PIVOTING, not_positive_definite("solutions"), None),
    "sym": _solve("symmetric_solve", TRANSPOSE, singular("solutions"), _IN_A_THREAD),
    "her": _solve("symmetric_solve", 0, singular("solutions"), _IN_A_THREAD),
}
INVERT = Operation(
    "inv",
    "conditioned_invert",
    [SQUARE],
    [INVERSE],
    fault=singular("inverses")._replace(past_n=ill_conditioned("inverses")),
    fusion=_IN_A_THREAD,
)
RCOND = Operation(
    "rcond", "rcond", [SQUARE], [Argument("rcond", "condition", "")], fusion=_IN_A_THREAD
)


def least_rcond(name: str, value: Any) -> Any:
    number = 0.0 if value is None else finite_number(name, "rcond", value)
    if isinstance(number, float) and number < 0:
        raise ValueError(f"{name}: rcond must not be negative, but is {value}.")
    return number


@with_common_keywords
def rcond(
    a: Array,
    *,
    check: bool = True,
    return_info: bool = False,
    out: Any = None,
    stream: Any = None,
    backend: Backend | None = None,
) -> Returns[Array]:
    """Estimate ``1 / cond(a, 1)`` for each square matrix, as LAPACK's gecon does.

    It takes an LU factorization and three solves. It never raises for a matrix's values, and is a
    constant to derivatives.

    Parameters
    ----------
    a : (..., n, n) array

    Returns
    -------
    (...) real array
        But for rounding, it is never below the true value, and seldom over three times that. It is
        0 for a singular matrix, and NaN for one that is not finite.

    Examples
    --------
    >>> batchla.rcond([[[1.0, 0.0], [0.0, 0.25]], [[1.0, 1.0], [1.0, 1.0]]])
    array([0.25, 0.  ])
    """
    return run(RCOND, (a,), 0, check, return_info, out, stream, backend)
