"""The path that every public operation takes, from the user's arrays to dispatch and back."""

from batchla._dispatch.batch cimport Batch, fold, place, run_batch, start_batch
from batchla._runtime.streams cimport (
    give_failure_flag, hold_until_done, is_capturing, join, synchronize, take_failure_flag,
)
from batchla._core.call cimport epsilon_of, kInfo, kX, size_of
from batchla._dispatch.routes cimport backend_index, explain, route
from batchla._frontend.signature cimport INDEX, VALUE, Argument, Binding, Operation, bind
from batchla._dispatch.threads cimport run_in_slices
from batchla._frontend.view cimport View

import importlib

import numpy as np

from batchla._runtime.memory import copy_and_wait
from batchla._frontend.errors import failure
from batchla._frameworks import NUMPY, Handover, library_of, stream_handle
from batchla._frontend.view import DTYPE_NAMES

cdef object ndarray = np.ndarray


class Explained(Exception):
    """Given as `backend`, stops a call before any work. It is then raised, with the route."""

    def __init__(self, backend):
        self.backend = backend


cdef str side(int device):
    return "the host" if device < 0 else f"GPU {device}"


cdef class Invocation:
    """One call of an operation."""

    cdef Operation operation
    cdef Binding binding
    cdef object library, like, asked_stream, cutoff
    cdef int device
    cdef size_t stream
    # Inputs and then outputs.
    cdef list arguments, arrays, views

    cdef int take_inputs(self, tuple operands) except -1:
        cdef Argument argument
        cdef View view, lead = None
        self.arguments, self.arrays, self.views = list(self.operation.inputs), list(operands), []
        for i in range(len(operands)):
            argument, array = self.arguments[i], operands[i]
            library = NUMPY if type(array) is ndarray else library_of(array)
            view = library.view(array, argument.label, self.asked_stream)
            if lead is None or self.library is NUMPY:
                self.library, self.like, lead = library, array, view
            self.views.append(view)
            self.require_device(argument, view)
        self.device = lead.device
        if self.device >= 0:
            self.stream = lead.stream if self.asked_stream is None else self.asked_stream
        elif self.asked_stream is not None:
            raise ValueError(f"{self.operation.name}: stream is for GPU arrays, not host arrays.")
        self.binding = bind(self.operation, self.views)

    cdef bint capturing(self) except -1:
        return self.device >= 0 and is_capturing(self.device, self.stream)

    cdef int require_device(self, Argument argument, View view) except -1:
        cdef View first = self.views[0]
        if view.device != first.device:
            raise ValueError(
                f"{argument.label} is on {side(view.device)}, but {self.arguments[0].name} is on "
                f"{side(first.device)}. batchla moves nothing between them."
            )

    cdef int add(self, Argument argument, array, View view) except -1:
        self.arguments.append(argument)
        self.arrays.append(array)
        self.views.append(view)

    cdef int allocate(self, Argument argument) except -1:
        array, view = self.library.empty(
            self.binding.shape_of(argument), self.binding.dtype_of(argument), self.device,
            self.asked_stream,
        )
        self.add(argument, array, view)

    cdef int accept(self, Argument argument, array) except -1:
        """Take an array of the user's as an output."""
        cdef Argument other
        cdef View view, other_view
        label = argument.label
        shape, dtype = self.binding.shape_of(argument), self.binding.dtype_of(argument)
        view = library_of(array).view_to_write(array, label, self.asked_stream)
        self.require_device(argument, view)
        if view.shape != shape:
            raise ValueError(f"{label} has shape {view.shape}, but must have shape {shape}.")
        if view.dtype != dtype:
            raise TypeError(
                f"{label} has dtype {DTYPE_NAMES[view.dtype]}, but must have {DTYPE_NAMES[dtype]}."
            )
        if not view.writable:
            raise ValueError(f"{label} is read-only.")
        if view.layout_flags():
            raise ValueError(
                f"{label} is misaligned, byte-swapped, or a lazy conjugate or negative."
            )
        if view.overlaps_itself():
            raise ValueError(f"{label} has elements that share memory, as a broadcast array does.")
        for other, other_view in zip(self.arguments, self.views):
            in_place = (
                other in self.operation.inputs
                and other.kind == VALUE
                and other.ndim == argument.ndim
                and view.same_as(other_view)
            )
            if not in_place and view.overlaps(other_view):
                raise ValueError(
                    f"{label} overlaps {other.name}. An output must be exactly an input, or share "
                    "no memory with the other arrays."
                )
        self.add(argument, array, view)

    cdef int take_outputs(self, out) except -1:
        cdef tuple outputs = self.operation.outputs
        cdef tuple given = () if out is None else tuple(out) if isinstance(out, tuple) else (out,)
        cdef int required = len(outputs) - ((<Argument>outputs[-1]).slot == kInfo)
        if out is not None and not required <= len(given) <= len(outputs):
            names = ", ".join([argument.name for argument in outputs[:required]])
            raise TypeError(
                f"{self.operation.name}: out must hold {required} array(s), for {names}, "
                f"not {len(given)}."
            )
        for i, argument in enumerate(outputs):
            if i < len(given):
                self.accept(argument, given[i])
            else:
                self.allocate(argument)
        return len(given)

    cdef int describe(self, Batch* batch, int flags) except -1:
        cdef Argument argument
        start_batch(batch, self.binding.batch, self.binding.ndim)
        for i, argument in enumerate(self.arguments):
            place(batch, argument.slot, self.views[i], self.binding.core_dims(argument))
        fold(batch)
        call = &batch.call
        call.routine, call.flags = self.operation.routine, self.operation.flags | flags
        call.dtype, call.device, call.stream = self.binding.dtype, self.device, <void*>self.stream
        if self.cutoff is not None:
            call.cutoff = self.cutoff(epsilon_of(call.dtype), size_of(call))

    cdef tuple explanation(self, int flags, backend, bint checking):
        cdef Batch batch
        self.describe(&batch, flags)
        batch.call.operands[kX].cols = 1  # More columns never change a route.
        return explain(&batch.call, backend_index(backend), checking)

    cdef bint run_on_host(self, Batch* batch, int backend) except -1:
        cdef int failure_flag = 0
        batch.call.failure_flag = &failure_flag
        run_in_slices(batch, backend)
        return failure_flag

    cdef bint run_on_gpu(self, Batch* batch, int backend, bint checking) except -1:
        cdef View view
        cdef list others = [], borrowed = []
        for view in self.views:
            if view.stream != self.stream and view.stream not in others:
                others.append(view.stream)
            if view.borrowed:
                borrowed.append(view)
        # A graph cannot be ordered with streams outside it. Its user orders each replay.
        if (others or borrowed) and self.capturing():
            others = borrowed = []
        for other in others:
            join(self.device, other, self.stream)
        if checking:
            batch.call.failure_flag = take_failure_flag(self.device)
        try:
            with nogil:
                run_batch(batch, &batch.call, backend, 1)
            if checking:
                synchronize(self.device, self.stream)
                return batch.call.failure_flag[0]
            for other in others:
                join(self.device, self.stream, other)
            if borrowed:
                hold_until_done(self.device, self.stream, borrowed)
            return False
        finally:
            if checking:
                give_failure_flag(batch.call.failure_flag)

    cdef bint run(self, int flags, int forced, bint checking) except -1:
        """Return whether a matrix is known to have failed."""
        cdef Batch batch
        self.describe(&batch, flags)
        cdef int backend = route(&batch.call, forced, checking)
        if self.device < 0:
            return self.run_on_host(&batch, backend)
        return self.run_on_gpu(&batch, backend, checking)

    cdef object error(self, info):
        cdef View view = self.views[-1], a = self.views[0]
        if self.device < 0:
            codes = np.asarray(view.owner)
        else:
            codes = np.empty(view.shape, np.int32)
            copy_and_wait(codes.ctypes.data, view.ptr, codes.nbytes, self.device, self.stream)
        return failure(self.operation, a.shape[:-2], codes, info)

    cdef list outputs(self, int given):
        cdef Argument argument
        cdef int first = len(self.operation.inputs)
        cdef list results = self.arrays[first:]
        for i in range(given, len(results)):
            argument = self.arguments[first + i]
            result = self.library.deliver(results[i], self.like)
            is_scalar = (<View>self.views[first + i]).ndim == 0 and argument.kind != INDEX
            results[i] = result[()] if is_scalar and isinstance(result, np.ndarray) else result
        return results


def run(
    Operation operation, tuple operands, int flags, bint check, bint return_info, out, stream,
    backend, cutoff=None,
):
    """Run an operation with the keywords that all of them take.

    `cutoff` gives the call's cutoff from its dtype's epsilon and its matrices' larger extent.
    """
    cdef Invocation call = Invocation.__new__(Invocation)
    call.operation, call.cutoff = operation, cutoff
    call.asked_stream = None if stream is None else stream_handle(stream)
    try:
        call.take_inputs(operands)
    except Handover as handover:
        module = handover.args[0]
    else:
        module = None
    if module is not None:
        return importlib.import_module(module).run(
            operation, operands, flags, check, return_info, out, stream, backend, cutoff
        )
    cdef bint checking = check and operation.raises and not return_info
    if backend is not None and isinstance(backend, Explained):
        backend.route = call.explanation(flags, backend.backend, checking)
        raise backend

    cdef int forced = backend_index(backend)
    if checking and call.capturing():
        raise RuntimeError(
            f"{operation.name}: check=True waits for the GPU, which a CUDA graph cannot capture. "
            "Pass check=False or return_info=True."
        )
    cdef int given = call.take_outputs(out)
    if (checking or return_info) and (<Argument>call.arguments[-1]).slot != kInfo:
        call.allocate(operation.info)
    failed = call.run(flags, forced, checking)

    outputs = call.outputs(given)
    if checking and failed:
        raise call.error(outputs[-1])
    return operation.result_of(outputs, return_info)
