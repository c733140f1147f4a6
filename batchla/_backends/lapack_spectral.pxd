from batchla._backends.staged cimport Job
from batchla._record cimport int64


cdef int64 spectral_workspace(const Job* job) except -1 nogil
cdef int decompose_all(Job* job) except -1 nogil
