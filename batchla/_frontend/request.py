"""A call of an operation, as a user made it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from batchla._frontend.signature import Operation

# Gives a call's cutoff from its dtype's epsilon and its matrices' rows and columns.
CutoffRule = Callable[[float, int, int], float]


class Symbol:
    """Stands for a value while a fused function is traced. A request's numbers may be these."""

    __slots__ = ()

    def is_real_number(self) -> bool:
        raise NotImplementedError


class Request(NamedTuple):
    operation: Operation
    operands: tuple[Any, ...]
    flags: int = 0
    check: bool = False
    return_info: bool = False
    out: Any = None
    stream: Any = None
    backend: Any = None
    # See `Call` in include/batchla/core/call.hpp for these two.
    cutoff: CutoffRule | float | None = None
    parameter: float = 0.0
