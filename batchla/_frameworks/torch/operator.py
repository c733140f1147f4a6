"""The operator `torch.ops.batchla.run`, which stands for any operation and also gives its info."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled

from batchla._core.table import DTYPE_NAMES
from batchla._derivatives.rules import Site, rule_of
from batchla._frameworks.torch.autograd import recorded
from batchla._frameworks.torch.direct import for_operator
from batchla._frameworks.torch.saved_keys import RETIRED, RETIRED_GRADIENTS, saved_key
from batchla._frontend.binder import promoted
from batchla._frontend.shapes import abstract_eval
from batchla._frontend.signature import OPERATIONS

# Among the operator's flags, this makes it raise for a matrix that fails. Saved programs hold it.
CHECKED = 1 << 30


class Form(NamedTuple):
    """What `torch.compile` needs of an `Operation`, in plain Python."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    are_promoted: tuple[bool, ...]
    raises: bool
    result: Any


KEYS = {key: saved_key(each) for key, each in OPERATIONS.items()}
_OPERATIONS = {KEYS[key]: each for key, each in OPERATIONS.items()} | RETIRED
FORMS = {
    key: Form(
        each.name,
        tuple(x.letters for x in each.inputs),
        tuple(x.letters for x in each.outputs),
        tuple(x.is_promoted for x in each.inputs),
        each.raises,
        each.result,
    )
    for key, each in _OPERATIONS.items()
}
# The binder's rule, in a form that `torch.compile` can trace.
_PROMOTIONS = {
    (getattr(torch, x), getattr(torch, y)): getattr(torch, DTYPE_NAMES[promoted(first, second)])
    for (first, x), (second, y) in itertools.product(DTYPE_NAMES.items(), repeat=2)
}


def promoted_dtype(operands: Sequence[Any], form: Form) -> Any:
    dtype = torch.float32
    for x, is_promoted in zip(operands, form.are_promoted, strict=True):
        if is_promoted:
            # A dtype that is not there is refused when the operator runs.
            dtype = _PROMOTIONS.get((dtype, x.dtype), dtype)
    return dtype


def _compute(
    operands: Sequence[Any], key: str, flags: int, backend: Any, cutoff: float, atol: float = 0
) -> list[Any]:
    if key in RETIRED_GRADIENTS:
        gradient = RETIRED_GRADIENTS[key](*operands).contiguous()
        return [gradient, gradient.new_zeros(gradient.shape[:-2], dtype=torch.int32)]
    operation, checks = _OPERATIONS[key], bool(flags & CHECKED)
    found = for_operator(operation, operands, flags & ~CHECKED, backend, cutoff, atol, checks)
    return found if len(found) > len(operation.outputs) else [*found, found[-1].clone()]


def _split(operands: list[Any], key: str) -> list[int]:
    """How many of each operand's dimensions are of the batch."""
    cores = ("nn", "nn", "n", "n") if key in RETIRED_GRADIENTS else FORMS[key].inputs
    return [max(x.ndim - len(core), 0) for x, core in zip(operands, cores, strict=False)]


def _fake(operands: list[Any], key: str, *options: Any) -> list[Any]:
    """The batch's shape stays symbolic."""
    if key in RETIRED_GRADIENTS:
        return _compute(operands, key, *options)
    parts = list(zip(operands, _split(operands, key), strict=True))
    batch = torch.broadcast_shapes(*(x.shape[:dims] for x, dims in parts))
    cores = [tuple(map(int, x.shape[dims:])) for x, dims in parts]
    plan = abstract_eval(_OPERATIONS[key], cores, [x.dtype for x in operands], None)
    return [
        operands[0].new_empty((*batch, *shape), dtype=getattr(torch, dtype))
        for shape, dtype in plan.outputs
    ]


def _map(_: Any, dims: Any, operands: list[Any], key: str, *rest: Any) -> Any:
    """The mapped dimension becomes the first of the batch."""
    pairs = zip(operands, dims[0], strict=True)
    moved = [x[None] if dim is None else x.movedim(dim, 0) for x, dim in pairs]
    counts = _split(moved, key)
    aligned = [
        x[(slice(None), *[None] * (max(counts) - count))]
        for x, count in zip(moved, counts, strict=True)
    ]
    outputs = torch.ops.batchla.run(aligned, key, *rest)
    return outputs, [0] * len(outputs)


def _autograd(operands: list[Any], key: str, flags: int, *rest: Any) -> list[Any]:
    modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def below(given: Sequence[Any]) -> Any:
        # Outer transforms must find the modes as they were before the recording turned them off.
        with (
            torch.set_grad_enabled(modes[0]),
            _set_fwd_grad_enabled(modes[1]),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return torch.ops.batchla.run([*given], key, flags, *rest)

    if key in RETIRED_GRADIENTS or rule_of(_OPERATIONS[key]) is None:
        return [*below(operands)]
    dtype = promoted_dtype(operands, FORMS[key])
    site = Site(_OPERATIONS[key], flags & ~CHECKED, rest[1], dtype, *rest[2:])
    with enable_single_level_autograd_function():
        return [*recorded(site, below, *operands)]


_LIBRARY = torch.library.Library("batchla", "DEF")
# Saved programs know a request's `parameter` as `atol`.
_LIBRARY.define(
    "run(Tensor[] operands, str key, int flags, str? backend, float cutoff, float atol=0.0)"
    " -> Tensor[]"
)
for _device in "CPU", "CUDA":
    _LIBRARY.impl("run", _compute, _device)
torch.library.register_fake("batchla::run", _fake, lib=_LIBRARY)
torch.library.register_vmap("batchla::run", _map, lib=_LIBRARY)
_LIBRARY.impl("run", _autograd, "Autograd")
