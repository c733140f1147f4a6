from batchla._core.call cimport Call, int64


cdef char* take_scratch(const Call* call, int64 nbytes) except NULL nogil
cdef void give_scratch(const Call* call, char* data) noexcept nogil
