"""PyTorch tensors, on the host or a GPU. This is compiled, as it is most of a small call's time."""

from batchla._core.call cimport kComplex64, kComplex128
from batchla._frontend.dlpack cimport Exchange, exchange_of, view_by_exchange
from batchla._frontend.view cimport View, contiguous_strides, dtype_code

import torch
from torch.autograd import forward_ad

from batchla._core.table import DTYPE_NAMES
from batchla._frameworks.torch import trees
from batchla._frameworks.torch.errors import LinAlgError
from batchla._frontend.errors import ONE_SIZE
from batchla._frontend.library import Handover, Library

CALLS, RECORDING = "batchla._frameworks.torch.calls", "batchla._frameworks.torch.recording"
DTYPES = {code: getattr(torch, name) for code, name in DTYPE_NAMES.items()}
cdef dict CODES = {dtype: code for code, dtype in DTYPES.items()}
cdef dict devices = {-1: torch.device("cpu")}
# Memory that has been freed still adds its view's offset to a null pointer.
cdef size_t LARGEST_OFFSET = 1LL << 40

cdef object Tensor = torch.Tensor, Parameter = torch.nn.Parameter
cdef object empty_strided = torch.empty_strided, is_grad_enabled = torch.is_grad_enabled
cdef object PRE_DISPATCH = torch._C.DispatchKey.PreDispatch, PYTHON = torch._C.DispatchKey.Python
cdef object is_tracing = torch._C._is_tracing, count_modes = torch._C._len_torch_dispatch_stack
cdef object is_transforming = torch._C._are_functorch_transforms_active
cdef object is_key_included = torch._C._dispatch_tls_is_dispatch_key_included
cdef const Exchange* exchange = exchange_of(<type>Tensor)  # From PyTorch 2.11 on.


cdef int require_dense(array, str label) except -1:
    if array.is_nested:
        raise TypeError(f"{label} is a nested tensor. {ONE_SIZE} unbind() gives its parts.")
    if not (array.is_cuda or array.is_cpu) or array.layout is not torch.strided:
        raise TypeError(
            f"{label} is a {array.layout} tensor on {array.device}, but must be a dense one on "
            "the CPU or a CUDA device."
        )


cpdef bint needs_derivative(array) except -1:
    if array.requires_grad and is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(array).tangent is not None


cdef View view_by_attributes(array, str label, stream):
    try:
        ptr, device, shape = array.data_ptr(), array.get_device(), array.shape
    except RuntimeError:  # It only stands for another tensor, or is not dense.
        require_dense(array, label)
        raise Handover(CALLS) from None
    if ptr < LARGEST_OFFSET or (device >= 0 and not array.is_cuda):
        require_dense(array, label)
        if ptr == array.storage_offset() * array.itemsize and array.numel():
            if type(array).__torch_dispatch__ is not Tensor.__torch_dispatch__:
                raise Handover(CALLS)
            raise TypeError(f"{label} is a tensor that has no memory of its own.")
    if stream is None:
        # torch.cuda.current_stream() would take a third of a whole call's time.
        stream = 0 if device < 0 else torch._C._cuda_getCurrentRawStream(device)
    dtype = dtype_code(array.dtype, label)
    return View(array, ptr, shape, array.stride(), dtype, device, stream, True)


cdef View view_of(array, dtype, str label, stream):
    """`dtype` is the array's code, or None if it has none."""
    cdef View view = None
    if exchange and dtype is not None and (type(array) is Tensor or type(array) is Parameter):
        view = view_by_exchange(exchange, array, dtype, stream)
    # A heap's first addresses are as low as a freed tensor's.
    if view is None or view.ptr < LARGEST_OFFSET:
        return view_by_attributes(array, label, stream)
    return view


cdef View view_of_values(array, str label, stream):
    """With no regard for derivatives."""
    cdef View view = view_of(array, CODES.get(array.dtype), label, stream)
    view.negated = array.is_neg()
    view.conjugated = view.dtype in (kComplex64, kComplex128) and array.is_conj()
    return view


cdef tuple allocated(tuple shape, tuple strides, dtype, device):
    """Return a new tensor and its view."""
    if device not in devices:
        devices[device] = torch.device("cuda", device)
    array = empty_strided(shape, strides, dtype=DTYPES[dtype], device=devices[device])
    return array, view_of(array, dtype, "A result", None)


class PyTorch(Library):
    caches_gpu_memory = True
    error = LinAlgError

    def observer(self):
        """A tracer, a transform or a dispatch mode must see each operation on a tensor."""
        if is_tracing() or is_transforming() or is_key_included(PRE_DISPATCH):
            return CALLS
        if count_modes() and not torch._C._dispatch_tls_is_dispatch_key_excluded(PYTHON):
            return CALLS
        return None

    def view(self, array, str label, stream):
        if needs_derivative(array):
            require_dense(array, label)
            raise Handover(RECORDING)
        return view_of_values(array, label, stream)

    def view_to_write(self, array, str label, stream):
        try:
            view = self.view(array, label, stream)
        except Handover:
            raise TypeError(f"{label} requires a gradient, or has no memory of its own.") from None
        # So that autograd notices, if it has saved this tensor.
        torch.autograd.graph.increment_version(array)
        return view

    def on_stream(self, device, stream):
        if stream == 0:
            return torch.cuda.stream(torch.cuda.default_stream(device))
        return torch.cuda.stream(torch.cuda.ExternalStream(stream, device))

    def empty(self, tuple shape, dtype, device, stream):
        if stream is not None:
            # The allocator ties a block to the stream that is current.
            with self.on_stream(device, stream):
                return self.empty(shape, dtype, device, None)
        return allocated(shape, contiguous_strides(shape), dtype, device)


library = PyTorch()
trees.register()
