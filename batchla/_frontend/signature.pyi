from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from batchla._frontend.errors import Fault

OPERATIONS: dict[str, Operation]

class Fusion(NamedTuple):
    largest_bytes: int
    weight: int

class Argument:
    name: str
    operand: str
    core: str
    letters: str
    label: str
    is_promoted: bool
    def __init__(self, name: str, operand: str, core: str) -> None: ...

class Operation:
    name: str
    routine: str
    flags: int
    key: str
    fault: Fault | None
    fusion: Fusion | None
    raises: bool
    result: Any
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    arguments: tuple[Argument, ...]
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
        fusion: Fusion | None = None,
    ) -> None: ...
    def arrays_of(self, result: Any) -> tuple[Any, ...]: ...
    def result_of(self, arrays: Sequence[Any], return_info: bool) -> Any: ...
