"""Which calls XLA may record in a CUDA graph: those that are one kernel on chip, on every GPU."""

import importlib
from collections.abc import Sequence
from typing import Any

from batchla._core.table import HERMITIAN, LARGEST_FIXED_ROUTE
from batchla._dispatch.registry import why_unavailable
from batchla._frontend.signature import Operation

_LEAST_SHARED_BYTES = 2**16
_ON_CHIP = "factorizations", "iterations", "products"
# A lane may have all of these, but their recipes can choose other steps, which take scratch.
_PLANNED = "lstsq", "pinv"


def is_recordable(operation: Operation, flags: int, types: Sequence[Any]) -> bool:
    """`types` have the inputs' shapes and dtypes, and the first is the matrices'."""
    inputs, flags = [*zip(operation.inputs, types, strict=True)], flags | operation.flags
    matrices = [x.shape[-2:] for argument, x in inputs if len(argument.letters) == 2]
    if len(operation.inputs[0].letters) < 2 or not all(map(all, matrices)):
        return False
    if any(x.dtype != "int32" for argument, x in inputs if not argument.is_promoted):
        return False
    (m, n), k = matrices[0], matrices[-1][1]
    size = max(m, n, k * (operation.routine == "product"))
    if size > LARGEST_FIXED_ROUTE or operation.routine in _PLANNED or why_unavailable("native"):
        return False
    if operation.routine == "svd":
        m, n = max(m, n), min(m, n)
        if flags & HERMITIAN:
            return False
    given = [argument.operand for argument in operation.inputs]
    call = types[0].dtype.name, operation.routine, flags, m, n, k, _LEAST_SHARED_BYTES, given

    def is_taken(*modules: str) -> bool:
        launchers = importlib.import_module("batchla._backends.native.backend").launchers(*modules)
        return any(x.kernel_for(*call) for x in launchers if operation.routine in x.routines)

    return is_taken(*_ON_CHIP) and not is_taken("tiled_factorizations")
