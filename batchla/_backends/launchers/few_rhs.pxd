from batchla._core.call cimport Call

cdef enum:
    FEW_RHS = 4


cdef bint takes(const Call* call) except -1 nogil
cdef int run(const Call* call) except -1 nogil
