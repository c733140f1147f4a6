from batchla._core.call cimport Call, int64


cdef bint is_direct(const Call* call) noexcept nogil
cdef int64 direct_scratch(const Call* call) noexcept nogil
cdef int run_direct(const Call* call) except -1 nogil
