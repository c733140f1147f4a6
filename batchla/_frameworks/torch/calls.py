"""Takes a user's call to the operator, when PyTorch must see it. `torch.compile` traces this."""

import contextlib
from typing import Any

import numpy as np
import torch

from batchla._frameworks.columns import with_columns, without_columns
from batchla._frameworks.torch.library import library, needs_derivative
from batchla._frameworks.torch.operator import (
    CHECKED,
    FORMS,
    KEYS,
    Form,
    promoted_dtype,
)
from batchla._frontend import invocation
from batchla._frontend.libraries import stream_handle
from batchla._frontend.numpy import as_ndarray
from batchla._frontend.request import Request
from batchla._frontend.view import dtype_code

untraced = torch.compiler.disable


def _as_tensor(array: Any, form: Form) -> Any:
    if isinstance(array, torch.Tensor):
        return array
    if torch.compiler.is_dynamo_compiling():
        return torch.as_tensor(np.asarray(array))
    if hasattr(array, "__cuda_array_interface__"):
        return torch.from_dlpack(array)
    label = f"{form.name}: an operand"
    array = as_ndarray(array, label)
    dtype_code(array.dtype, label)  # It words the error.
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def _apply(tensors: list[Any], key: str, *options: Any) -> tuple[list[Any], Any]:
    """Return the outputs and info. The operator takes a vector as a matrix of one column."""
    form = FORMS[key]
    matrices, has_vector = with_columns(tensors, form.inputs)
    *outputs, info = torch.ops.batchla.run(matrices, key, *options)
    return without_columns(outputs, form.outputs) if has_vector else outputs, info


def _copied_to(out: Any, outputs: list[Any], form: Form) -> list[Any]:
    """A tracer sees this, where it would not see a kernel write to `out`."""
    given = out if isinstance(out, tuple) else (out,)
    has_info = form.name.endswith("_factor")
    if not len(outputs) - has_info <= len(given) <= len(outputs):
        raise TypeError(f"{form.name}: out must hold {len(outputs)} array(s), not {len(given)}.")
    for to, x in zip(given, outputs, strict=False):
        wanted = x.shape, x.dtype, x.device
        if not torch.is_tensor(to) or (to.shape, to.dtype, to.device) != wanted:
            raise ValueError(f"{form.name}: out must have the shape, dtype and device {wanted}.")
    return [to.copy_(x) for to, x in zip(given, outputs, strict=False)] + outputs[len(given) :]


def _refuse_placement(form: Form, tensors: list[Any]) -> None:
    if torch._C._are_functorch_transforms_active() or any(map(needs_derivative, tensors)):
        raise TypeError(
            f"{form.name}: out and stream cannot be used with gradients or torch.vmap. "
            "For a stream, use torch.cuda.stream."
        )


def _on_stream(request: Request, like: Any) -> Any:
    if request.stream is None:
        return contextlib.nullcontext()
    if not like.is_cuda:
        raise ValueError(f"{request.operation.name}: stream is for GPU arrays, not host arrays.")
    return library.on_stream(like.get_device(), stream_handle(request.stream))


def _explain(request: Request, tensors: list[Any]) -> Any:
    with torch._C._DisableTorchDispatch():
        if library.observer() or any(torch._subclasses.fake_tensor.is_fake(x) for x in tensors):
            raise TypeError("explain needs tensors that have memory, outside any transformation.")
        return invocation.run(request._replace(operands=tuple(x.detach() for x in tensors)))


def _may_break_graph() -> bool:
    """Only outside the graph can the function's own `except` catch a checked call's error."""
    from torch._dynamo.symbolic_convert import InstructionTranslator

    is_whole = InstructionTranslator.current_tx().one_graph
    return not (is_whole or torch._C._are_functorch_transforms_active())


# This is `torch.compiler.assume_constant_result`, which would take seconds to import the compiler.
_may_break_graph._dynamo_marked_constant = True  # type: ignore[attr-defined]


def run(request: Request) -> Any:
    key, backend = KEYS[request.operation.key], request.backend
    form, placed = FORMS[key], request.out is not None or request.stream is not None
    checks = request.check and form.raises and not request.return_info
    if torch.compiler.is_dynamo_compiling() and (placed or (checks and _may_break_graph())):
        return untraced(invocation.run)(request)
    tensors = [_as_tensor(x, form) for x in request.operands]
    if backend is not None and not isinstance(backend, str):
        return _explain(request, tensors)
    number = request.cutoff or 0.0
    if callable(number):
        m, n = (*tensors[0].shape[-2:], 1, 1)[:2]
        number = number(torch.finfo(promoted_dtype(tensors, form)).eps, int(m), int(n))
    options = key, request.flags | (CHECKED if checks else 0), backend, number, request.parameter
    if placed:
        _refuse_placement(form, tensors)
        with _on_stream(request, tensors[0]):
            outputs, info = _apply(tensors, *options)
            outputs = outputs if request.out is None else _copied_to(request.out, outputs, form)
    else:
        outputs, info = _apply(tensors, *options)
    result = outputs[0] if len(outputs) == 1 else form.result(*outputs)
    return (result, info) if request.return_info else result
