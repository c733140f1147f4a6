from batchla._record cimport Call, int64


cdef class Backend:
    cdef const char* refusal(self, const Call* call) except? NULL nogil
    cdef bint needs_staging(self) noexcept nogil
    cdef int64 scratch(self, const Call* call) except -1 nogil
    cdef int run(self, const Call* call) except -1 nogil
