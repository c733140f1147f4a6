"""The path that every public operation takes, from the user's arrays to dispatch and back."""

from libc.limits cimport INT_MAX

from batchla._core.call cimport kB, kBandFamily, kIndices, kSameDtype, row_of
from batchla._dispatch.registry cimport backend_index
from batchla._frontend.arrays cimport Arrays
from batchla._frontend.binder cimport Parameter, bind_inputs, bind_output, dtype_of
from batchla._frontend.execution cimport default_options, execute, explanation
from batchla._frontend.scratch cimport LibraryScratch, scratch_from
from batchla._frontend.shapes cimport cutoff_for, misfit_error, shape_of
from batchla._frontend.signature cimport Argument, Operation
from batchla._frontend.view cimport View

import importlib

from batchla._frontend.errors import LinAlgError, failure
from batchla._frontend.flags import is_set
from batchla._frontend.library import Handover
from batchla._frontend.request import Request

# By the number of a request's fields that are given: the others.
cdef list DEFAULTS = [Request(None, ())[count:] for count in range(len(Request._fields) + 1)]


class Explained(Exception):
    """Given as `backend`, stops a call before any work. It is then raised, with the route."""

    def __init__(self, backend):
        self.backend = backend


cdef class Invocation(Arrays):
    """One call of an operation."""

    cdef View add(self, array, View view):
        self.operands[len(self.views)] = view.array()
        return Arrays.add(self, array, view)

    cdef str name_of(self, int index):
        return self.operation.arguments[index].name

    cdef bint may_replace(self, int output, int index) except -1:
        cdef const Parameter* parameters = self.operation.signature.parameters
        if row_of(self.operation.signature.routine).family == kBandFamily:
            if parameters[index].slot != kB:
                return False
        return (
            index < self.operation.signature.inputs
            and parameters[index].dtype_rule == kSameDtype
            and parameters[index].ndim == parameters[output].ndim
        )

    cdef int take_inputs(self, tuple operands) except -1:
        cdef Argument argument
        cdef int i
        for i in range(self.operation.signature.inputs):
            argument = self.operation.arguments[i]
            self.take_input(operands[i], argument.label, argument.operand == "b")
        self.choose_stream(self.operation.name)
        if not bind_inputs(&self.binding, &self.operation.signature, self.operands):
            error = misfit_error(self.operation, &self.binding, self.views)
            raise self.library.error(*error.args) if type(error) is LinAlgError else error

    cdef int allocate_next(self) except -1:
        cdef int i = len(self.views)
        self.allocate(shape_of(self.operation, &self.binding, i), dtype_of(&self.binding, i))

    cdef int accept_next(self, array) except -1:
        cdef int index = len(self.views)
        label = self.operation.arguments[index].label
        self.take_output(array, label)
        if not bind_output(&self.binding, index, &self.operands[index]):
            raise misfit_error(self.operation, &self.binding, self.views)
        self.require_room(label)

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

    cdef int set_options(
        self, int flags, backend, cutoff, double parameter, bint checking
    ) except -1:
        self.options = default_options()
        self.options.flags, self.options.cutoff = flags, cutoff_for(&self.binding, cutoff)
        self.options.device, self.options.stream = self.device, <void*>self.stream
        self.options.backend, self.options.parameter = backend_index(backend), parameter
        self.options.may_wait, self.options.max_threads = checking, INT_MAX

    cdef int dispatch(self) except -1:
        cdef int count = len(self.views)
        with nogil:
            return execute(&self.binding, self.operands, count, &self.options)

    cdef int start(self, int* failure_flag) except -1:
        self.options.failure_flag = failure_flag
        if self.device < 0 or not self.library.caches_gpu_memory:
            return self.dispatch()
        cdef LibraryScratch scratch = scratch_from(self.library, self.asked_stream)
        self.options.allocator = &scratch.allocator
        try:
            return self.dispatch()
        except MemoryError as shortage:
            cause, scratch.error = scratch.error, None
            raise cause or shortage from None

    cdef bint run_on_host(self) except -1:
        """Return whether a matrix failed."""
        cdef int failed = 0
        self.start(&failed)
        return failed

    cdef object error(self, info):
        shapes, codes = [view.shape for view in self.views], self.views[-1].to_host()
        return failure(self.library.error, self.operation, shapes, codes, info)

    cdef list outputs(self, int given):
        cdef int first = self.operation.signature.inputs, i
        cdef list results = self.arrays[first : first + given]
        for i in range(first + given, len(self.arrays)):
            output = &self.operation.signature.parameters[i]
            results.append(self.result(i, output.ndim == 2, output.dtype_rule != kIndices))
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
    operation, operands, flags, checks, informs, out, stream, backend, cutoff, parameter = fields
    check = truth_of(operation, "check", checks)
    return_info = truth_of(operation, "return_info", informs)
    cdef Invocation call = Invocation.__new__(Invocation)
    call.operation = operation
    call.open(stream)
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
        call.set_options(flags, backend.backend, cutoff, parameter, checking)
        backend.route = explanation(&call.binding, call.operands, &call.options)
        raise backend

    call.set_options(flags, backend, cutoff, parameter, checking)
    if checking:
        call.refuse_capture(operation.name)
    cdef int given = call.take_outputs(out)
    if (checking or return_info) and len(call.views) < operation.signature.count:
        call.allocate_next()
    failed = call.run_on_host() if call.device < 0 else call.run_on_gpu(checking)

    outputs = call.outputs(given)
    if checking and failed:
        raise call.error(outputs[-1])
    return operation.result_of(outputs, return_info)
