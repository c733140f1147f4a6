from batchla._core.call cimport int64
from batchla._frontend.view cimport MAX_DIMS, View


cdef enum Kind:
    VALUE, REAL, INDEX, RANK, LONG_RANK


cdef class Argument:
    cdef readonly str name, letters
    cdef str label
    cdef readonly Kind kind
    cdef int slot, ndim
    cdef int core[2]  # Indices into a binding's sizes.


cdef class Operation:
    cdef readonly str name, key
    cdef readonly tuple inputs, outputs
    cdef readonly object result, fault
    cdef readonly int routine, flags
    cdef readonly bint raises
    cdef Argument info


cdef class Binding:
    cdef Operation operation
    cdef int64 sizes[4]  # Negative until known.
    cdef int64 batch[MAX_DIMS]
    cdef int ndim, dtype
    cdef bint vector

    cdef int core_dims(self, Argument argument) noexcept
    cdef tuple shape_of(self, Argument argument)
    cdef int dtype_of(self, Argument argument) except -1
    cdef int read_core(self, Argument argument, View view, list views) except -1
    cdef int broadcast(self, Argument argument, View view, list views) except -1
    cdef object mismatch(self, Argument argument, View view, list views)
    cdef str vector_hint(self, list views)


cdef Binding bind(Operation operation, list views)
