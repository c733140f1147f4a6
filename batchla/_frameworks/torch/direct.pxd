from batchla._frontend.invocation cimport Invocation
from batchla._frontend.signature cimport Operation


cdef class Direct(Invocation):
    cdef int by_columns  # Has a bit for each output.

    cdef int bind(self, Operation operation, tuple operands) except -1
    cdef bint run(self, out, bint informs, bint waits) except -1
    cdef list results(self, bint informs, bint checking)
    cdef bint has_bad_input(self) except -1
