"""PyTorch's tensors, the operator behind its transforms, and the switch for its own functions."""

import sys
from typing import Any


def tracer() -> Any:
    torch: Any = sys.modules.get("torch")
    # Another thread may be part of the way through importing it.
    if hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling():
        from batchla._frameworks.torch import calls

        return calls
    return None
