from batchla._backends.lapack_style.staged cimport Job
from batchla._core.call cimport Call, int64


cdef int64 workspace(const Call* call) noexcept nogil
cdef int repair(Job job) except -1 nogil
