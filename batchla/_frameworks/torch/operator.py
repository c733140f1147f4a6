"""The operator `torch.ops.batchla.run`, which stands for any operation and also gives its info."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
import torch

from batchla._core.table import DTYPE_NAMES
from batchla._frameworks.torch.fused import fused_gradient
from batchla._frameworks.torch.gradients import Saved, gradients, is_differentiable
from batchla._frameworks.torch.saved_keys import saved_key
from batchla._frontend import invocation
from batchla._frontend.binder import promoted
from batchla._frontend.numpy import as_ndarray
from batchla._frontend.request import Request
from batchla._frontend.shapes import abstract_eval
from batchla._frontend.signature import OPERATIONS
from batchla._frontend.view import dtype_code


class _Form(NamedTuple):
    """What `torch.compile` needs of an `Operation`, in plain Python."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    are_promoted: tuple[bool, ...]
    raises: bool
    result: Any


_KEYS = {key: saved_key(each) for key, each in OPERATIONS.items()}
_OPERATIONS = {_KEYS[key]: each for key, each in OPERATIONS.items()}
_FORMS = {
    key: _Form(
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


def _compute(
    operands: list[Any], key: str, flags: int, backend: str | None, cutoff: float
) -> list[Any]:
    operation = _OPERATIONS[key]
    result, info = invocation.run(
        Request(
            operation,
            tuple(operands),
            flags,
            return_info=True,
            backend=backend,
            cutoff=lambda *_: cutoff,
        )
    )
    arrays = operation.arrays_of(result)
    return [*arrays, info.clone() if info is arrays[-1] else info]


def _split(operands: list[Any], key: str) -> list[int]:
    """How many of each operand's dimensions are of the batch."""
    return [
        max(x.ndim - len(core), 0) for x, core in zip(operands, _FORMS[key].inputs, strict=True)
    ]


def _fake(operands: list[Any], key: str, *_: Any) -> list[Any]:
    """The batch's shape stays symbolic."""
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


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Any]) -> None:
    operands, ctx.key, ctx.flags, _, ctx.cutoff = inputs
    if not is_differentiable(_OPERATIONS[ctx.key]):
        raise RuntimeError(
            f"{_FORMS[ctx.key].name}: an operand requires a gradient, which this call does not "
            "have. Pass tensor.detach(), or call under torch.no_grad()."
        )
    ctx.save_for_backward(*operands, *output)


def _backward(ctx: Any, grads: list[Any]) -> tuple[Any, ...]:
    operation, form = _OPERATIONS[ctx.key], _FORMS[ctx.key]
    *tensors, info = ctx.saved_tensors
    operands, outputs = tensors[: len(form.inputs)], tensors[len(form.inputs) :]
    pairs = zip(outputs, grads[:-1], strict=True)
    grads = [torch.zeros_like(x) if grad is None else grad for x, grad in pairs]
    if (fused := fused_gradient(form.name, ctx.flags, outputs, grads)) is not None:
        return [fused], None, None, None, None
    dtype = _promoted(operands, form)
    inputs = [x.to(dtype) for x in operands]
    keeps = [x.flatten(info.ndim).any(-1) if x.ndim > info.ndim else x != 0 for x in grads]
    if torch.is_grad_enabled():  # A gradient of zero can have a derivative.
        keeps.append(info == 0)
    keep = functools.reduce(torch.logical_or, keeps)
    saved = Saved(operation.flags | ctx.flags, ctx.cutoff, inputs, outputs, keep[..., None, None])
    results: list[Any] = [None] * len(operands)
    for i, grad in enumerate(gradients(operation, saved, grads)):
        results[i] = (grad if operands[i].is_complex() else grad.real).sum_to_size(
            operands[i].shape
        )
    return results, None, None, None, None


class _Eager(torch.autograd.Function):  # type: ignore[misc]
    """The operator, without the dispatcher, which takes longer than many a whole call."""

    @staticmethod
    def forward(ctx: Any, options: tuple[Any, ...], *operands: Any) -> tuple[Any, ...]:
        outputs = _compute(list(operands), *options)
        _save(ctx, (operands, *options), outputs)
        ctx.set_materialize_grads(False)  # Or info would get zeros.
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        return None, *_backward(ctx, list(grads))[0]


_LIBRARY = torch.library.Library("batchla", "DEF")
_LIBRARY.define(
    "run(Tensor[] operands, str key, int flags, str? backend, float cutoff) -> Tensor[]"
)
for _device in "CPU", "CUDA":
    _LIBRARY.impl("run", _compute, _device)
torch.library.register_fake("batchla::run", _fake, lib=_LIBRARY)
torch.library.register_vmap("batchla::run", _map, lib=_LIBRARY)
torch.library.register_autograd("batchla::run", _backward, setup_context=_save, lib=_LIBRARY)


def _promoted(operands: list[Any], form: _Form) -> Any:
    dtype = torch.float32
    for x, is_promoted in zip(operands, form.are_promoted, strict=True):
        if is_promoted:
            # A dtype that is not there is refused when the operator runs.
            dtype = _PROMOTIONS.get((dtype, x.dtype), dtype)
    return dtype


def _as_tensor(array: Any, label: str) -> Any:
    if isinstance(array, torch.Tensor):
        return array
    if torch.compiler.is_dynamo_compiling():
        return torch.as_tensor(np.asarray(array))
    if hasattr(array, "__cuda_array_interface__"):
        return torch.from_dlpack(array)
    array = as_ndarray(array, label)
    dtype_code(array.dtype, label)  # It words the error.
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def _is_transformed() -> bool:
    return bool(torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active())


def _apply(tensors: list[Any], key: str, *options: Any) -> tuple[list[Any], Any]:
    """Return the outputs and info. The operator takes a vector as a matrix of one column."""
    form, matrices = _FORMS[key], list(tensors)
    vectors = [i for i, core in enumerate(form.inputs) if core[1:] == "k" and tensors[i].ndim == 1]
    for i in vectors:
        matrices[i] = tensors[i][:, None]
    if _is_transformed() or any(type(x) not in (torch.Tensor, torch.nn.Parameter) for x in tensors):
        *outputs, info = torch.ops.batchla.run(matrices, key, *options)
    else:
        *outputs, info = _Eager.apply((key, *options), *matrices)
    pairs = zip(outputs, form.outputs, strict=True)
    return [x[..., 0] if vectors and core[1:] == "k" else x for x, core in pairs], info


def run(request: Request) -> Any:
    """`torch.compile` traces this function."""
    key, backend = _KEYS[request.operation.key], request.backend
    form, placed = _FORMS[key], request.out is not None or request.stream is not None
    checks = request.check and form.raises and not request.return_info
    if torch.compiler.is_dynamo_compiling() and (checks or placed):
        eager = torch.compiler.disable(
            invocation.run, reason="Pass check=False, and no out or stream."
        )
        return eager(request)
    if placed:
        raise TypeError(
            f"{form.name}: out and stream cannot be used with gradients or torch.vmap. "
            "For a stream, use torch.cuda.stream."
        )
    if checks and _is_transformed():
        raise RuntimeError(
            f"{form.name}: check=True needs the result's values, which PyTorch's transformations "
            "do not have. Pass check=False or return_info=True."
        )
    tensors = [_as_tensor(x, f"{form.name}: an operand") for x in request.operands]

    def run_plainly() -> Any:
        detached = tuple(x.detach() for x in tensors)
        return invocation.run(request._replace(operands=detached, return_info=False))

    if backend is not None and not isinstance(backend, str):
        return run_plainly()  # For `explain`.
    number = 0.0
    if request.cutoff is not None:
        epsilon = torch.finfo(_promoted(tensors, form)).eps
        number = request.cutoff(epsilon, max((0, *tensors[0].shape[-2:])))
    outputs, info = _apply(tensors, key, request.flags, backend, number)
    if checks and info.any():
        run_plainly()  # It words the error.
    result = outputs[0] if len(outputs) == 1 else form.result(*outputs)
    return (result, info) if request.return_info else result
