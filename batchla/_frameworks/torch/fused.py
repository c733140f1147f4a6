"""Backward passes of one kernel, for matrices so small that a formula's steps add up."""

from collections.abc import Sequence
from typing import Any

import torch

from batchla._core.table import UPPER
from batchla._frameworks.torch.gradients import CLOSE
from batchla._frontend.entry import run
from batchla._frontend.signature import Argument, Operation
from batchla._ops.common import INVERSE, SQUARE

# Of a matrix. A GPU thread holds two, and larger kernels take several seconds to compile.
LARGEST_BYTES = {"cholesky": 512, "eigh": 256}

_MATRICES = [SQUARE, Argument("gradient", "b", "nn")]
_VALUES = [Argument("w", "values", "n"), Argument("of_w", "values_gradient", "n")]
_CHOLESKY, _EIGH = (
    Operation(name, name, inputs, [INVERSE])
    for name, inputs in [("cholesky_gradient", _MATRICES), ("eigh_gradient", _MATRICES + _VALUES)]
)


def _least_gap(epsilon: float, _: int, n: int) -> float:
    return CLOSE * n * epsilon


def _run(operation: Operation, *operands: Any) -> Any:
    return run(operation, operands, 0, False, False, None, None, None, _least_gap)


def fused_gradient(name: str, flags: int, outputs: Sequence[Any], grads: Sequence[Any]) -> Any:
    """Return None if there is no such kernel, or if the gradient needs a gradient of its own."""
    if name not in LARGEST_BYTES or torch.is_grad_enabled():
        return None
    result, grad = outputs[-1], grads[-1]
    if not 0 < result.shape[-1] ** 2 * result.element_size() <= LARGEST_BYTES[name]:
        return None
    if name == "eigh":
        lower = _run(_EIGH, result, grad, outputs[0], grads[0])
        return lower.mH if flags & UPPER else lower
    return (
        _run(_CHOLESKY, result.mT, grad.mT).mT if flags & UPPER else _run(_CHOLESKY, result, grad)
    )
