"""Runs an operation from inside one of PyTorch's kernels, below its tracers and its autograd."""

from batchla._core.call cimport int64
from batchla._frameworks.torch.library cimport allocated, view_of_values
from batchla._frontend.binder cimport core_dims, dtype_of
from batchla._frontend.invocation cimport Invocation
from batchla._frontend.shapes cimport shape_of
from batchla._frontend.signature cimport Operation
from batchla._frontend.view cimport View, contiguous_strides

import torch

from batchla._frameworks.torch.library import library

cdef object get_num_threads = torch.get_num_threads


class Declined(Exception):
    """Leaves a call to PyTorch's own kernel."""


cpdef tuple column_major_strides(tuple shape):
    """In elements, for a stack of matrices."""
    return contiguous_strides(shape)[:-2] + (1, shape[-2] or 1)


cdef class Direct(Invocation):
    cdef int bind(self, Operation operation, tuple operands) except -1:
        self.operation = operation
        self.open(None)
        return self.take_inputs(operands)

    cdef View take_input(self, array, str label, bint preferred):
        cdef View view = self.add(array, view_of_values(array, label, None))
        if self.library is None:
            self.library, self.device, self.stream = library, view.device, view.stream
        self.require_device(view, label)
        return view

    cdef View take_output(self, array, str label):
        return self.take_input(array, label, False)

    cdef int allocate_next(self) except -1:
        cdef int i = len(self.views), output = i - self.operation.signature.inputs
        shape = shape_of(self.operation, &self.binding, i)
        turned = self.by_columns >> output & 1 and core_dims(&self.binding, i) == 2
        strides = column_major_strides(shape) if turned else contiguous_strides(shape)
        array, view = allocated(shape, strides, dtype_of(&self.binding, i), self.device)
        self.add(array, view)

    cdef bint run(self, out, bint informs, bint waits) except -1:
        """Return whether a matrix is known to have failed in a way that a checked call raises."""
        if waits:
            self.refuse_capture(self.operation.name)
        self.take_outputs(out)
        if informs and len(self.views) < self.operation.signature.count:
            self.allocate_next()
        return self.run_on_host() if self.device < 0 else self.run_on_gpu(waits)

    cdef list results(self, bint informs, bint checking):
        """Return the outputs, and then any info unless that is one of them."""
        if self.run(None, informs, checking) and checking:
            raise self.error(self.arrays[-1])
        return self.arrays[self.operation.signature.inputs:]

    cdef bint has_bad_input(self) except -1:
        """Whether any info on the host is negative."""
        cdef const int* info = <int*>(<View>self.views[-1]).ptr
        cdef int64 i
        for i in range(<int64>self.arrays[-1].numel()):
            if info[i] < 0:
                return True
        return False


def for_operator(
    Operation operation, operands, int flags, backend, cutoff, double parameter, bint checking
):
    cdef Direct call = Direct.__new__(Direct)
    call.bind(operation, tuple(operands))
    call.set_options(flags, backend, None, parameter, checking)
    call.options.cutoff = cutoff
    return call.results(True, checking)


def for_switch(
    Operation operation, tuple operands, int flags=0, *, int by_columns=-1, bint informs=False,
    bint checks=False, double cutoff=0, out=None, on_host=None,
):
    """Return the outputs, and with `informs` then info. Matrices lie `by_columns` by default.

    Whatever PyTorch would do otherwise is left to it. That is so for a wrong argument, and for a
    failure that is known: always on the host, and on a GPU if the call `checks`, and so waits.
    `on_host` may name a back end.
    """
    cdef Direct call = Direct.__new__(Direct)
    try:
        call.bind(operation, operands)
        call.by_columns = by_columns
        call.set_options(flags, on_host if call.device < 0 else "native", None, 0, checks)
        call.options.cutoff = cutoff
        call.options.max_threads = get_num_threads() if call.device < 0 else 0
        failed = call.run(out, informs or call.device < 0, checks)
    except (TypeError, ValueError, MemoryError) as error:
        raise Declined from error
    if failed and (checks or operation.raises) or call.device < 0 and call.has_bad_input():
        raise Declined
    return call.arrays[len(operands):len(operands) + len(operation.outputs) + informs]
