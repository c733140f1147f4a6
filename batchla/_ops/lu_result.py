"""Stored LU factors, and what is computed from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from batchla._core.table import FACTORED
from batchla._frontend.entry import run
from batchla._frontend.errors import singular
from batchla._frontend.signature import Argument, Operation
from batchla._ops.common import (
    DIRECT,
    INVERSE,
    PRIOR,
    SOLUTION,
    Array,
    B,
    Backend,
    Returns,
    Trans,
    trans_flags,
    with_common_keywords,
)
from batchla._ops.stored import Stored


class SlogdetResult(NamedTuple):
    """From `slogdet`."""

    sign: Array
    logabsdet: Array


PIVOTS = Argument("pivots", "pivots", "r")


def consumers(prefix: str, factors: tuple[Argument, ...], flags: int) -> dict[str, Operation]:
    """Declare the operations that need LU factors, whether they make them or are given them."""

    def declare(
        name: str, routine: str, more: list[Argument], outputs: list[Argument], **rest: Any
    ) -> Operation:
        return Operation(
            prefix + name, routine, [*factors, *more], outputs, flags=flags, fusion=DIRECT, **rest
        )

    sign, logarithm = Argument("sign", "sign", ""), Argument("logabsdet", "logarithm", "")
    return {
        "solve": declare("solve", "lu_solve", [B], [SOLUTION], fault=singular("solutions")),
        "inv": declare("inv", "lu_invert", [], [INVERSE], fault=singular("inverses")),
        "det": declare("det", "det", [], [Argument("det", "x", "")]),
        "slogdet": declare("slogdet", "slogdet", [], [sign, logarithm], result=SlogdetResult),
    }


_STORED = consumers("LUResult.", (Argument("lu", "a", "nn"), PIVOTS, PRIOR), FACTORED)
_UNPACK = Operation(
    "LUResult.unpack",
    "unpack_lu",
    [Argument("lu", "a", "mn"), PIVOTS, PRIOR],
    [Argument("P", "p", "mm"), Argument("L", "l", "mr"), Argument("U", "u", "rn")],
    result=lambda *factors: factors,
    fusion=DIRECT,
)


@dataclass(frozen=True, eq=False, repr=False)
class LUResult(Stored):
    """The factors from `lu_factor`. It unpacks as ``lu, pivots``, as SciPy's result does.

    Attributes
    ----------
    lu : (..., m, n) array
        U on and above the diagonal, and L below it. L's unit diagonal is not stored.
    pivots : (..., min(m, n)) int32 array
        Step k exchanged rows k and ``pivots[k]``, counted from 0.
    info : (...) int32 array
        0, or the first zero pivot counted from 1, or -1 if the matrix was not finite.
    """

    __module__ = "batchla"

    lu: Array
    pivots: Array
    info: Array

    def __iter__(self) -> Iterator[Array]:
        return iter((self.lu, self.pivots))

    def _arrays(self) -> tuple[Array, Array, Array]:
        return self.lu, self.pivots, self.info

    @with_common_keywords
    def solve(
        self,
        b: Array,
        trans: Trans = "N",
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Solve with the factors, as `lu_solve` does."""
        operands, flags = (*self._arrays(), b), trans_flags("LUResult.solve", trans)
        return run(_STORED["solve"], operands, flags, check, return_info, out, stream, backend)

    @with_common_keywords
    def inv(
        self,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Return the inverses, as `batchla.inv` does."""
        return run(_STORED["inv"], self._arrays(), 0, check, return_info, out, stream, backend)

    @with_common_keywords
    def det(
        self,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[Array]:
        """Return the determinants, as `batchla.det` does."""
        return run(_STORED["det"], self._arrays(), 0, check, return_info, out, stream, backend)

    @with_common_keywords
    def slogdet(
        self,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[SlogdetResult]:
        """Return the determinants' signs and logarithms, as `batchla.slogdet` does."""
        return run(_STORED["slogdet"], self._arrays(), 0, check, return_info, out, stream, backend)

    @with_common_keywords
    def unpack(
        self,
        *,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        backend: Backend | None = None,
    ) -> Returns[tuple[Array, Array, Array]]:
        """Return P, L and U, with ``a == P @ L @ U``.

        With r = min(m, n), their shapes are (..., m, m), (..., m, r) and (..., r, n).
        """
        return run(_UNPACK, self._arrays(), 0, check, return_info, out, stream, backend)
