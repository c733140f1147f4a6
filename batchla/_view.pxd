from batchla._record cimport int64


cdef class View:
    cdef readonly object owner
    cdef readonly size_t ptr
    cdef readonly tuple shape
    cdef tuple strides
    cdef int64 unit
    cdef readonly int dtype, device
    cdef readonly size_t stream
    cdef public bint writable, borrowed, conjugated, negated, byte_swapped

    cdef int64 stride(self, Py_ssize_t axis) except? -1
    cdef int quirks(self) except -1
    cdef bint same_as(self, View other) except -1
    cdef bint overlaps(self, View other) except -1
    cdef bint overlaps_itself(self) except -1
    cdef tuple bounds(self)
    cdef object stand_in(self)
