from batchla._core.call cimport Call, int64


cdef class Backend:
    cdef const char* refusal(self, const Call* call) except NULL nogil
    cdef bint waits(self, const Call* call) noexcept nogil
    cdef int64 max_matrices(self) noexcept nogil
    cdef bint needs_staging(self) noexcept nogil
    cdef int64 scratch(self, const Call* call) except -1 nogil
    cdef int run(self, const Call* call) except -1 nogil
