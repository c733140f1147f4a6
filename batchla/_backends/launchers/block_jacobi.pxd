from batchla._core.call cimport Call, int64


cdef bint takes(const Call* call) except -1 nogil
cdef int64 scratch(const Call* call) except -1 nogil
cdef int run(const Call* call) except -1 nogil
