from batchla._backends.lapack_style.staged cimport Job
from batchla._core.call cimport Operand


cdef int split(int size, int unit) noexcept nogil
cdef int solve(const Job* job, Operand a, Operand x, int flags, Operand tau) except -1 nogil
