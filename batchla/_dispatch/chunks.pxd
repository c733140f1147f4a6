from batchla._core.call cimport Call, int64


cdef int dispatch(const Call* call, int backend, int sharers) except -1 nogil
cdef int64 max_concurrent(const Call* call, int backend) except -1 nogil
