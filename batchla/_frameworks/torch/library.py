"""PyTorch tensors, on the host or a GPU."""

import functools
from typing import Any

import torch
from torch.autograd import forward_ad

from batchla._core.table import DTYPE_NAMES, DTYPES
from batchla._frontend.library import Handover, Library
from batchla._frontend.view import HOST, View, contiguous_strides, dtype_code

_DTYPES = {code: getattr(torch, name) for code, name in DTYPE_NAMES.items()}
_OPERATOR = "batchla._frameworks.torch.operator"
_COMPLEX = {DTYPES["complex64"], DTYPES["complex128"]}
# Memory that has been freed still adds its view's offset to a null pointer.
_LARGEST_OFFSET = 2**40

_PRE_DISPATCH, _PYTHON = torch._C.DispatchKey.PreDispatch, torch._C.DispatchKey.Python
_is_tracing, _is_transforming = torch._C._is_tracing, torch._C._are_functorch_transforms_active
_is_key_included = torch._C._dispatch_tls_is_dispatch_key_included
_count_modes = torch._C._len_torch_dispatch_stack


def _stream(device: int, asked: int | None) -> int:
    if asked is not None or device == HOST:
        return asked or 0
    # torch.cuda.current_stream() would take a third of a whole call's time.
    current: int = torch._C._cuda_getCurrentRawStream(device)
    return current


def is_observed() -> bool:
    """Whether a tracer, a transform or a dispatch mode must see each operation on a tensor."""
    return bool(
        _is_tracing()
        or _is_transforming()
        or _is_key_included(_PRE_DISPATCH)
        or (_count_modes() and not torch._C._dispatch_tls_is_dispatch_key_excluded(_PYTHON))
    )


def refuse_tangent(array: Any, label: str) -> None:
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(array).tangent is not None:
        raise RuntimeError(f"{label} has a tangent, but batchla has no forward-mode gradients.")


def stream_context(device: int, stream: int) -> Any:
    if stream == 0:
        return torch.cuda.stream(torch.cuda.default_stream(device))
    return torch.cuda.stream(torch.cuda.ExternalStream(stream, device))


class PyTorch(Library):
    caches_gpu_memory = True

    def before_viewing(self) -> None:
        if is_observed():
            raise Handover(_OPERATOR)

    def view(self, array: Any, label: str, stream: int | None) -> View:
        if forward_ad._current_level >= 0:
            refuse_tangent(array, label)
        if not (array.is_cuda or array.is_cpu) or array.layout is not torch.strided:
            raise TypeError(
                f"{label} is a {array.layout} tensor on {array.device}, but must be a dense one on "
                "the CPU or a CUDA device."
            )
        if array.requires_grad and torch.is_grad_enabled():
            raise Handover(_OPERATOR)
        try:
            ptr, device = array.data_ptr(), array.get_device()
        except RuntimeError:  # It only stands for another tensor.
            raise Handover(_OPERATOR) from None
        if (
            ptr < _LARGEST_OFFSET
            and ptr == array.storage_offset() * array.itemsize
            and array.numel()
        ):
            if type(array).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
                raise Handover(_OPERATOR)
            raise TypeError(f"{label} is a tensor that has no memory of its own.")
        dtype = dtype_code(array.dtype, label)
        view = View(
            array, ptr, array.shape, array.stride(), dtype, device, _stream(device, stream), True
        )
        if array.is_neg() or (dtype in _COMPLEX and array.is_conj()):
            view.conjugated, view.negated = array.is_conj(), array.is_neg()
        return view

    def view_to_write(self, array: Any, label: str, stream: int | None) -> View:
        try:
            view = self.view(array, label, stream)
        except Handover:
            raise TypeError(f"{label} requires a gradient, or has no memory of its own.") from None
        # So that autograd notices, if it has saved this tensor.
        torch.autograd.graph.increment_version(array)
        return view

    def empty(
        self, shape: tuple[int, ...], dtype: int, device: int, stream: int | None
    ) -> tuple[Any, View]:
        if stream is not None:
            # The allocator ties a block to the stream that is current.
            with stream_context(device, stream):
                return self.empty(shape, dtype, device, None)
        strides = contiguous_strides(shape)
        array = torch.empty_strided(shape, strides, dtype=_DTYPES[dtype], device=_device(device))
        ptr = array.data_ptr()
        return array, View(array, ptr, shape, strides, dtype, device, _stream(device, None), True)


@functools.cache
def _device(device: int) -> Any:
    return torch.device("cpu") if device == HOST else torch.device("cuda", device)


library = PyTorch()
