from collections.abc import Callable, Sequence
from typing import Any

ROUTINES: dict[str, int]
FACTORED: int
NO_PIVOTING: int
TRANSPOSE: int
CONJUGATE: int

class Argument:
    name: str
    def __init__(self, name: str, slot: str, core: str, kind: str = "value") -> None: ...

class Operation:
    name: str
    remedy: str | None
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
        remedy: str | None = None,
    ) -> None: ...
