from batchla._core.call cimport Call, int64


cdef int64 polynomial_scratch(const Call* call) noexcept nogil
cdef int run_polynomial(const Call* call) except -1 nogil
