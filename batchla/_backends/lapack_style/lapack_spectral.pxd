from batchla._backends.lapack_style.staged cimport Job
from batchla._core.call cimport int64


cdef int64 spectral_workspace(const Job* job) except -1 nogil
cdef int decompose_all(Job* job) except -1 nogil
