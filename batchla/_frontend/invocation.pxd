from batchla._core.array cimport Array
from batchla._core.call cimport kSlots
from batchla._frontend.arrays cimport Arrays
from batchla._frontend.binder cimport Binding
from batchla._frontend.execution cimport Options
from batchla._frontend.signature cimport Operation


cdef class Invocation(Arrays):
    cdef Operation operation
    cdef Binding binding
    cdef Options options
    cdef Array operands[kSlots]

    cdef int take_inputs(self, tuple operands) except -1
    cdef int allocate_next(self) except -1
    cdef int accept_next(self, array) except -1
    cdef int take_outputs(self, out) except -1
    cdef int set_options(
        self, int flags, backend, cutoff, double parameter, bint checking
    ) except -1
    cdef int dispatch(self) except -1
    cdef bint run_on_host(self) except -1
    cdef object error(self, info)
    cdef list outputs(self, int given)
