"""The path that every public operation takes, from the user's arrays to dispatch and back."""

from batchla._core.array cimport Array
from batchla._core.call cimport kIndices, kSameDtype, kSlots
from batchla._dispatch.registry cimport backend_index
from batchla._frontend.binder cimport Binding, Parameter, bind_inputs, bind_output, dtype_of
from batchla._frontend.execution cimport Options, default_options, execute, explanation
from batchla._frontend.scratch cimport LibraryScratch, scratch_from
from batchla._frontend.shapes cimport cutoff_for, misfit_error, shape_of
from batchla._frontend.signature cimport Argument, Operation
from batchla._frontend.view cimport View
from batchla._runtime.streams cimport (
    give_failure_flag, hold_until_done, is_capturing, join, synchronize, take_failure_flag,
)

import importlib

import numpy as np

from batchla._frontend.errors import failure
from batchla._frontend.flags import is_set
from batchla._frontend.libraries import library_of, stream_handle
from batchla._frontend.library import Handover
from batchla._frontend.numpy import library as NUMPY
from batchla._frontend.request import Request
from batchla._runtime.memory import copy_and_wait

cdef object ndarray = np.ndarray
# By the number of a request's fields that are given: the others.
cdef list DEFAULTS = [Request(None, ())[count:] for count in range(len(Request._fields) + 1)]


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
    cdef Options options
    cdef object library, like, asked_stream
    cdef int device
    cdef size_t stream
    # Each has the inputs and then the outputs, as far as they are known.
    cdef list arrays, views
    cdef Array operands[kSlots]

    cdef int add(self, array, View view) except -1:
        self.operands[len(self.views)] = view.array()
        self.arrays.append(array)
        self.views.append(view)

    cdef int take_inputs(self, tuple operands) except -1:
        cdef Argument argument
        cdef View view, lead = None
        self.arrays, self.views = [], []
        for i in range(self.operation.signature.inputs):
            argument, array = self.operation.arguments[i], operands[i]
            library = NUMPY if type(array) is ndarray else library_of(array)
            if library is not NUMPY and library is not self.library:
                if (module := library.observer()) is not None:
                    raise Handover(module)
            view = library.view(array, argument.label, self.asked_stream)
            if lead is None or self.library is NUMPY and (
                library is not NUMPY or argument.operand == "b"
            ):
                self.library, self.like, lead = library, array, view
            self.add(array, view)
            self.require_device(argument, view)
        self.device = lead.device
        if self.device >= 0:
            self.stream = lead.stream if self.asked_stream is None else self.asked_stream
        elif self.asked_stream is not None:
            raise ValueError(f"{self.operation.name}: stream is for GPU arrays, not host arrays.")
        if not bind_inputs(&self.binding, &self.operation.signature, self.operands):
            raise misfit_error(self.operation, &self.binding, self.views)

    cdef bint capturing(self) except -1:
        return self.device >= 0 and is_capturing(self.device, self.stream)

    cdef int require_device(self, Argument argument, View view) except -1:
        cdef View first = self.views[0]
        if view.device != first.device:
            raise ValueError(
                f"{argument.label} is on {side(view.device)}, but {self.operation.inputs[0].name} "
                f"is on {side(first.device)}. batchla moves nothing between them."
            )

    cdef int allocate_next(self) except -1:
        cdef int index = len(self.views)
        shape = shape_of(self.operation, &self.binding, index)
        array, view = self.library.empty(
            shape, dtype_of(&self.binding, index), self.device, self.asked_stream
        )
        self.add(array, view)

    cdef int accept_next(self, array) except -1:
        """Take an array of the user's as an output."""
        cdef int index = len(self.views), i
        cdef const Parameter* parameters = self.operation.signature.parameters
        label = self.operation.arguments[index].label
        cdef View view = library_of(array).view_to_write(array, label, self.asked_stream)
        self.require_device(self.operation.arguments[index], view)
        self.add(array, view)
        if not bind_output(&self.binding, index, &self.operands[index]):
            raise misfit_error(self.operation, &self.binding, self.views)
        if not view.writable:
            raise ValueError(f"{label} is read-only.")
        if view.layout_flags():
            raise ValueError(
                f"{label} is misaligned, byte-swapped, or a lazy conjugate or negative."
            )
        if view.overlaps_itself():
            raise ValueError(f"{label} has elements that share memory, as a broadcast array does.")
        for i in range(index):
            in_place = (
                i < self.operation.signature.inputs
                and parameters[i].dtype_rule == kSameDtype
                and parameters[i].ndim == parameters[index].ndim
                and view.same_as(self.views[i])
            )
            if not in_place and view.overlaps(self.views[i]):
                raise ValueError(
                    f"{label} overlaps {self.operation.arguments[i].name}. An output must be "
                    "exactly an input, or share no memory with the other arrays."
                )

    cdef int take_outputs(self, out) except -1:
        cdef tuple outputs = self.operation.outputs
        cdef tuple given = () if out is None else tuple(out) if isinstance(out, tuple) else (out,)
        cdef int required = self.operation.signature.count - self.operation.signature.inputs - 1
        if out is not None and not required <= len(given) <= len(outputs):
            names = ", ".join([argument.name for argument in outputs[:required]])
            raise TypeError(
                f"{self.operation.name}: out must hold {required} array(s), for {names}, "
                f"not {len(given)}."
            )
        for i in range(len(outputs)):
            if i < len(given):
                self.accept_next(given[i])
            else:
                self.allocate_next()
        return len(given)

    cdef int set_options(self, int flags, backend, cutoff, bint checking) except -1:
        self.options = default_options()
        self.options.flags, self.options.cutoff = flags, cutoff_for(&self.binding, cutoff)
        self.options.device, self.options.stream = self.device, <void*>self.stream
        self.options.backend = backend_index(backend)
        self.options.may_wait, self.options.may_use_threads = checking, True

    cdef int start(self, int* failure_flag) except -1:
        cdef int count = len(self.views)
        self.options.failure_flag = failure_flag
        with nogil:
            return execute(&self.binding, self.operands, count, &self.options)

    cdef int start_with_librarys_scratch(self, int* failure_flag) except -1:
        cdef LibraryScratch scratch = scratch_from(self.library, self.asked_stream)
        self.options.allocator = &scratch.allocator
        try:
            return self.start(failure_flag)
        except MemoryError as shortage:
            cause, scratch.error = scratch.error, None
            raise cause or shortage from None

    cdef bint run_on_host(self) except -1:
        """Return whether a matrix failed."""
        cdef int failed = 0
        self.start(&failed)
        return failed

    cdef bint run_on_gpu(self, bint checking) except -1:
        """Return whether a matrix is known to have failed."""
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
        cdef int* failure_flag = take_failure_flag(self.device) if checking else NULL
        try:
            if self.library.caches_gpu_memory:
                self.start_with_librarys_scratch(failure_flag)
            else:
                self.start(failure_flag)
            if checking:
                synchronize(self.device, self.stream)
                return failure_flag[0]
            for other in others:
                join(self.device, self.stream, other)
            if borrowed:
                hold_until_done(self.device, self.stream, borrowed)
            return False
        finally:
            if checking:
                give_failure_flag(failure_flag)

    cdef object error(self, info):
        cdef View view = self.views[-1], a = self.views[0]
        if self.device < 0:
            codes = np.asarray(view.owner)
        else:
            codes = np.empty(view.shape, np.int32)
            copy_and_wait(codes.ctypes.data, view.ptr, codes.nbytes, self.device, self.stream)
        return failure(self.operation, a.shape[:-2], codes, info)

    cdef list outputs(self, int given):
        cdef int first = len(self.operation.inputs)
        cdef list results = self.arrays[first:]
        for i in range(given, len(results)):
            parameter = &self.operation.signature.parameters[first + i]
            result = results[i]
            if type(self.like) is not ndarray and self.library.changes_results:
                result = self.library.deliver(result, self.like, parameter.ndim == 2)
            is_scalar = self.operands[first + i].ndim == 0 and parameter.dtype_rule != kIndices
            results[i] = result[()] if is_scalar and isinstance(result, np.ndarray) else result
        return results


cdef bint truth_of(Operation operation, str keyword, value) except -1:
    return value if type(value) is bool else is_set(operation.name, keyword, value)


def run(request):
    """Run a `Request`, or hand it to the framework of an operand that has no memory.

    A plain tuple of its first fields serves too, which takes much less time to make.
    """
    cdef tuple fields = <tuple>request + DEFAULTS[len(request)]
    cdef Operation operation
    cdef bint check, return_info
    operation, operands, flags, checks, informs, out, stream, backend, cutoff = fields
    check = truth_of(operation, "check", checks)
    return_info = truth_of(operation, "return_info", informs)
    cdef Invocation call = Invocation.__new__(Invocation)
    call.operation = operation
    call.asked_stream = None if stream is None else stream_handle(stream)
    try:
        call.take_inputs(operands)
    except Handover as handover:
        module = handover.args[0]
    else:
        module = None
    if module is not None:
        return importlib.import_module(module).run(Request(*fields))
    cdef bint checking = check and operation.raises and not return_info
    if backend is not None and isinstance(backend, Explained):
        call.set_options(flags, backend.backend, cutoff, checking)
        backend.route = explanation(&call.binding, call.operands, &call.options)
        raise backend

    call.set_options(flags, backend, cutoff, checking)
    if checking and call.capturing():
        raise RuntimeError(
            f"{operation.name}: check=True waits for the GPU, which a CUDA graph cannot capture. "
            "Pass check=False or return_info=True."
        )
    cdef int given = call.take_outputs(out)
    if (checking or return_info) and len(call.views) < operation.signature.count:
        call.allocate_next()
    failed = call.run_on_host() if call.device < 0 else call.run_on_gpu(checking)

    outputs = call.outputs(given)
    if checking and failed:
        raise call.error(outputs[-1])
    return operation.result_of(outputs, return_info)
