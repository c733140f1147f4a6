from batchla._view cimport View


cdef class Argument:
    cdef readonly str name, core, kind
    cdef str label
    cdef int slot


cdef class Operation:
    cdef readonly str name, remedy
    cdef readonly tuple inputs, outputs
    cdef readonly object result
    cdef readonly int routine, flags
    cdef readonly bint raises
    cdef Argument info


cdef class Binding:
    cdef Operation operation
    cdef dict sizes
    cdef tuple batch
    cdef int dtype
    cdef bint vector

    cdef str core_of(self, Argument argument)
    cdef tuple shape_of(self, Argument argument)
    cdef int dtype_of(self, Argument argument) except -1
    cdef int read_core(self, Argument argument, View view, list views) except -1
    cdef int broadcast(self, Argument argument, View view, list views) except -1
    cdef str vector_hint(self, list views)


cdef Binding bind(Operation operation, list views)
