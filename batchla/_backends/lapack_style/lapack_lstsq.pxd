from batchla._core.backend cimport Backend
from batchla._core.call cimport Call, int64


cdef int64 truncation_scratch(const Call* call, Backend backend) except -1 nogil
cdef int truncate(const Call* call, Backend backend) except -1 nogil
