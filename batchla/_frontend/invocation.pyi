from collections.abc import Callable
from typing import Any

from batchla._frontend.signature import Operation

class Explained(Exception):
    route: tuple[str, str]
    def __init__(self, backend: str | None) -> None: ...

def run(
    operation: Operation,
    operands: tuple[Any, ...],
    flags: int,
    check: bool,
    return_info: bool,
    out: Any,
    stream: Any,
    backend: str | None,
    cutoff: Callable[[float, int], float] | None = None,
) -> Any: ...
