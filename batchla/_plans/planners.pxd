from batchla._core.backend cimport Backend
from batchla._core.call cimport Call, int64


cdef const char* refusal(const Call* call, Backend backend) except NULL nogil
cdef int64 scratch(const Call* call, Backend backend) except -1 nogil
cdef int run(const Call* call, Backend backend) except -1 nogil
