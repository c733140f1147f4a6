from batchla._backends.lapack_style.staged cimport Job
from batchla._core.call cimport int64


cdef int64 workspace(const Job* job) except -1 nogil
cdef int factor(const Job* job) except -1 nogil
cdef int form_q(Job* job) except -1 nogil
cdef int apply_q(const Job* job, bint as_adjoint) except -1 nogil
