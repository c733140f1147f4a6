"""The `lapack` back end's SVD and eigendecomposition, both by divide and conquer."""

from libc.limits cimport INT_MAX

from batchla._backends.lapack_style.capsules cimport resolve
from batchla._backends.lapack_style.staged cimport Scalar, matrix_at
from batchla._core.call cimport (
    Arena, Call, itemsize, kA, kComplete, kComplex64, kEigh, kFloat32, kInfo, kValues, kVectors, kX,
    kVh, real_dtype, reserve,
)

from scipy.linalg import cython_lapack

ctypedef void (*RealGesdd)(
    const char* job, int* m, int* n, char* a, int* lda, char* s, char* u, int* ldu, char* vh,
    int* ldvh, char* work, int* lwork, char* iwork, int* info,
) noexcept nogil
ctypedef void (*ComplexGesdd)(
    const char* job, int* m, int* n, char* a, int* lda, char* s, char* u, int* ldu, char* vh,
    int* ldvh, char* work, int* lwork, char* rwork, char* iwork, int* info,
) noexcept nogil
ctypedef void (*Syevd)(
    const char* job, const char* uplo, int* n, char* a, int* lda, char* w, char* work, int* lwork,
    char* iwork, int* liwork, int* info,
) noexcept nogil
ctypedef void (*Heevd)(
    const char* job, const char* uplo, int* n, char* a, int* lda, char* w, char* work, int* lwork,
    char* rwork, int* lrwork, char* iwork, int* liwork, int* info,
) noexcept nogil

cdef void* xgesdd[4]
cdef void* xsyevd[4]
resolve(xgesdd, cython_lapack, "gesdd", "gesdd")
resolve(xsyevd, cython_lapack, "syevd", "heevd")


# LAPACK's three kinds of workspace, with their counts of elements.
cdef struct Work:
    char* values
    char* reals
    char* integers
    int value_count, real_count, integer_count


cdef void decompose(const Call* call, int64 i, Work work, int* info) noexcept nogil:
    cdef const char* jobs = "NVV" if call.routine == kEigh else "NSA"
    cdef const char* job = &jobs[(call.flags & kVectors != 0) + (call.flags & kComplete != 0)]
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
    a, s = matrix_at(&call.operands[kA], i), matrix_at(&call.operands[kValues], i)
    u, vh = matrix_at(&call.operands[kX], i), matrix_at(&call.operands[kVh], i)
    if call.routine == kEigh and call.dtype < kComplex64:
        (<Syevd>xsyevd[call.dtype])(
            job, "L", &n, a, &n, s, work.values, &work.value_count, work.integers,
            &work.integer_count, info,
        )
    elif call.routine == kEigh:
        (<Heevd>xsyevd[call.dtype])(
            job, "L", &n, a, &n, s, work.values, &work.value_count, work.reals, &work.real_count,
            work.integers, &work.integer_count, info,
        )
    elif call.dtype < kComplex64:
        (<RealGesdd>xgesdd[call.dtype])(
            job, &m, &n, a, &m, s, u, &m, vh, &n, work.values, &work.value_count, work.integers,
            info,
        )
    else:
        (<ComplexGesdd>xgesdd[call.dtype])(
            job, &m, &n, a, &m, s, u, &m, vh, &n, work.values, &work.value_count, work.reals,
            work.integers, info,
        )


cdef int lay_out(const Call* call, Arena* arena, Work* work) except -1 nogil:
    cdef Scalar answers[3]
    cdef int info = 0
    cdef Work query = Work(<char*>&answers[0], <char*>&answers[1], <char*>&answers[2], -1, -1, -1)
    decompose(call, 0, query, &info)
    cdef bint single = real_dtype(call.dtype) == kFloat32
    # A count in single precision may have been rounded down.
    cdef double values = (answers[0].singles[0] if single else answers[0].doubles[0]) * 1.000001
    # The documented bounds for gesdd's others, which it does not tell. They cover heevd's too.
    cdef int64 m = call.operands[kA].rows, n = call.operands[kA].cols
    cdef int64 reals = 7 * n + (5 * n * n + 2 * min(m, 2 * n) * n if call.flags & kVectors else 0)
    if call.dtype < kComplex64:
        reals = 0
    if not 0 < values < INT_MAX or reals > INT_MAX:
        with gil:
            raise ValueError(f"A {m} x {n} matrix needs more workspace than LAPACK can count.")
    work.value_count, work.real_count, work.integer_count = <int>values, reals, 8 * n + 3
    work.values = reserve(arena, <int64>work.value_count * itemsize(call.dtype))
    work.reals = reserve(arena, reals * itemsize(real_dtype(call.dtype)))
    work.integers = reserve(arena, work.integer_count * sizeof(int))
    return 0


cdef int64 spectral_workspace(const Job* job) except -1 nogil:
    cdef Arena arena = Arena(NULL, 0)
    cdef Work work
    lay_out(&job.call, &arena, &work)
    return arena.used


cdef int decompose_all(Job* job) except -1 nogil:
    cdef Arena arena = Arena(job.workspace, 0)
    cdef Work work
    cdef int64 i
    lay_out(&job.call, &arena, &work)
    for i in range(job.call.count):
        decompose(&job.call, i, work, <int*>matrix_at(&job.call.operands[kInfo], i))
    return 0
