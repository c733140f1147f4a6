from collections.abc import Sequence
from typing import Any

from batchla._frontend.signature import Operation

class Declined(Exception): ...

def column_major_strides(shape: tuple[int, ...]) -> tuple[int, ...]: ...
def for_operator(
    operation: Operation,
    operands: Sequence[Any],
    flags: int,
    backend: str | None,
    cutoff: float,
    parameter: float,
    checking: bool,
) -> list[Any]: ...
def for_switch(
    operation: Operation,
    operands: tuple[Any, ...],
    flags: int = 0,
    *,
    by_columns: int = -1,
    informs: bool = False,
    checks: bool = False,
    cutoff: float = 0,
    out: Any = None,
    on_host: str | None = None,
) -> list[Any]: ...
