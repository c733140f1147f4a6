"""Where every public function enters the call path."""

import sys
from collections.abc import Callable
from typing import Any

from batchla._frontend import invocation
from batchla._frontend.signature import Operation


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
) -> Any:
    """`torch.compile` cannot look into compiled code, so its way parts here, in Python."""
    torch: Any = sys.modules.get("torch")
    # Another thread may be part of the way through importing it.
    if hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling():
        from batchla._frameworks.torch.operator import run as traced

        return traced(operation, operands, flags, check, return_info, out, stream, backend, cutoff)
    return invocation.run(
        operation, operands, flags, check, return_info, out, stream, backend, cutoff
    )
