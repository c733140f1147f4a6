from batchla._backends.base cimport Backend
from batchla._record cimport Call, Operand, int64, kComplex64, kFloat32


# A flat batch in the vendors' form: packed, column-major, finite, with pivots counted from 1. A
# triangle has its zeros, its unit diagonal and its conjugation written out.
cdef struct Job:
    Call call
    Operand a
    Operand b  # All the right-hand sides that share each matrix.
    int* pivots
    int* info
    # On a GPU, for the back end to fill.
    void** a_pointers
    void** b_pointers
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
    cdef int potrf(self, Job* job) except -1 nogil
    cdef int potrs(self, Job* job) except -1 nogil
    cdef int trsm(self, Job* job, bint upper, bint adjoint) except -1 nogil


cdef inline char* matrix_at(const Operand* x, int64 index) noexcept nogil:
    return x.data + index * x.batch_stride[0]


# A real number in any of the four dtypes.
cdef union Scalar:
    float singles[2]
    double doubles[2]


cdef inline Scalar scalar(int dtype, double value) noexcept nogil:
    cdef Scalar x
    x.doubles[0], x.doubles[1] = value, 0
    if dtype == kFloat32 or dtype == kComplex64:
        x.singles[0], x.singles[1] = value, 0
    return x
