from batchla._backends.base cimport Backend
from batchla._record cimport Call, Operand, int64


# A flat batch in the vendors' form: packed, column-major, finite, with pivots counted from 1.
cdef struct Job:
    Call call
    Operand a
    Operand b  # All the right-hand sides that share each matrix.
    int* pivots
    int* info
    char* workspace
    void* handle


cdef class Staged(Backend):
    cdef int64 workspace(self, const Call* call) except -1 nogil
    cdef int begin(self, Job* job) except -1 nogil
    cdef void end(self, Job* job) noexcept nogil
    cdef int getrf(self, Job* job, bint pivoting) except -1 nogil
    cdef bint spoils_factors(self, const Call* call) noexcept nogil
    cdef int getrs(self, Job* job, int trans) except -1 nogil
    cdef int getri(self, Job* job) except -1 nogil


cdef inline char* matrix_at(const Operand* x, int64 index) noexcept nogil:
    return x.data + index * x.batch_stride[0]
