from collections.abc import Callable, Sequence
from typing import Any

from batchla._errors import Fault

ROUTINES: dict[str, int]
FACTORED: int
NO_PIVOTING: int
TRANSPOSE: int
CONJUGATE: int
POSITIVE: int
TRIANGULAR: int
UPPER: int
UNIT_DIAGONAL: int
HOUSEHOLDER: int
COLUMN_PIVOTING: int
COMPLETE: int
HERMITIAN: int
SINGULAR: int
VECTORS: int
SPECTRUM: int
ABSOLUTE: int
SMALLEST: int
PANEL: int
GANG: int

class Argument:
    name: str
    def __init__(self, name: str, slot: str, core: str, kind: str = "value") -> None: ...

class Operation:
    name: str
    fault: Fault | None
    flags: int
    inputs: tuple[Argument, ...]
    def __init__(
        self,
        name: str,
        routine: str,
        inputs: Sequence[Argument],
        outputs: Sequence[Argument],
        *,
        flags: int = 0,
        result: Callable[..., Any] | None = None,
        fault: Fault | None = None,
    ) -> None: ...
