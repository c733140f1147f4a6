from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from batchla._frontend.errors import Fault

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
KINDS: dict[str, int]
OPERATIONS: dict[str, Operation]

class Argument:
    name: str
    letters: str
    kind: int
    def __init__(self, name: str, slot: str, core: str, kind: str = "value") -> None: ...

class Operation:
    name: str
    fault: Fault | None
    flags: int
    key: str
    routine: int
    raises: bool
    result: Any
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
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
    def arrays_of(self, result: Any) -> tuple[Any, ...]: ...
    def result_of(self, arrays: Sequence[Any], return_info: bool) -> Any: ...

class AbstractResult(NamedTuple):
    input_cores: list[str]
    outputs: list[tuple[tuple[int, ...], str]]
    cutoff: float

def abstract_eval(
    operation: Operation,
    shapes: Sequence[tuple[int, ...]],
    dtypes: Sequence[Any],
    cutoff: Callable[[float, int], float] | None,
) -> AbstractResult: ...
