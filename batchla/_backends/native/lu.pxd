from batchla._backends.lapack_style.staged cimport Job
from batchla._core.call cimport int64


cdef int64 workspace(const Job* job) noexcept nogil
cdef int factor(const Job* job, bint pivoting) except -1 nogil
cdef int solve(const Job* job, int trans) except -1 nogil
