from batchla._core.backend cimport Backend
from batchla._core.call cimport Call, int64


cdef int64 conversion_bytes(Call call) except -1 nogil
cdef int run_converted(const Call* call, Backend backend) except -1 nogil
