from batchla._core.backend cimport Backend
from batchla._core.call cimport Call, int64


cdef int dispatch(const Call* call, Backend backend, int sharers) except -1 nogil
cdef int64 max_concurrent(const Call* call, Backend backend) except -1 nogil
