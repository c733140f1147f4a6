from batchla._core.call cimport Call


cdef int working_dtype(const Call* call, bint forced) noexcept nogil
