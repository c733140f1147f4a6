from batchla._core.call cimport Call, int64


cdef size_t allocate(int ordinal, size_t nbytes, void* stream) except 0 nogil
cdef int release(int ordinal, size_t address, void* stream) except -1 nogil
cdef char* take_scratch(const Call* call, int64 nbytes) except NULL nogil
cdef void give_scratch(const Call* call, char* data) noexcept nogil
