"""PyTorch's tensors, and the operator behind autograd, `torch.vmap` and `torch.compile`."""

import sys
from typing import Any

from batchla._frontend.entry import Runner


def tracer() -> Runner | None:
    torch: Any = sys.modules.get("torch")
    # Another thread may be part of the way through importing it.
    if hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling():
        from batchla._frameworks.torch.operator import run

        return run
    return None
