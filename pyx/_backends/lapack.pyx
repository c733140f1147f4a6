"""SciPy's LAPACK, one matrix at a time and without the GIL."""

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

from batchla._backends.staged cimport Job, Scalar, Staged, matrix_at, scalar
from batchla._record cimport int64, itemsize

from scipy.linalg import cython_blas, cython_lapack

ctypedef void (*Getrf)(int* m, int* n, char* a, int* lda, int* pivots, int* info) noexcept nogil
ctypedef void (*Getrs)(
    const char* trans, int* n, int* nrhs, char* a, int* lda, int* pivots, char* b, int* ldb,
    int* info,
) noexcept nogil
ctypedef void (*Potrf)(const char* uplo, int* n, char* a, int* lda, int* info) noexcept nogil
ctypedef void (*Trsm)(
    const char* side, const char* uplo, const char* trans, const char* diag, int* m, int* n,
    void* alpha, char* a, int* lda, char* b, int* ldb,
) noexcept nogil
ctypedef void (*Gemm)(
    const char* trans_a, const char* trans_b, int* m, int* n, int* k, void* alpha, char* a,
    int* lda, char* b, int* ldb, void* beta, char* c, int* ldc,
) noexcept nogil

cdef Getrf xgetrf[4]
cdef Getrs xgetrs[4]
cdef Potrf xpotrf[4]
cdef Trsm xtrsm[4]
cdef Gemm xgemm[4]


cdef int resolve(void** functions, module, str name) except -1:
    """Look a routine up in all four precisions, which `cimport` would make four declarations."""
    for dtype, letter in enumerate("sdcz"):
        capsule = module.__pyx_capi__[letter + name]
        functions[<int>dtype] = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


resolve(<void**>xgetrf, cython_lapack, "getrf")
resolve(<void**>xgetrs, cython_lapack, "getrs")
resolve(<void**>xpotrf, cython_lapack, "potrf")
resolve(<void**>xtrsm, cython_blas, "trsm")
resolve(<void**>xgemm, cython_blas, "gemm")


cdef void factor_unpivoted(int dtype, int m, int n, char* a, int lda) noexcept nogil:
    """LAPACK has no such routine. This one halves the matrix, so that BLAS does the work."""
    cdef Scalar one = scalar(dtype, 1), minus_one = scalar(dtype, -1)
    cdef int k = max(min(m, n) // 2, 1), below = m - k, right = n - k
    cdef char* a21 = a + <int64>k * itemsize(dtype)
    cdef char* a12 = a + <int64>k * lda * itemsize(dtype)
    cdef char* a22 = a12 + <int64>k * itemsize(dtype)
    if k > 1:
        factor_unpivoted(dtype, k, k, a, lda)
    xtrsm[dtype]("R", "U", "N", "N", &below, &k, &one, a, &lda, a21, &lda)
    xtrsm[dtype]("L", "L", "N", "U", &k, &right, &one, a, &lda, a12, &lda)
    if below and right:
        xgemm[dtype](
            "N", "N", &below, &right, &k, &minus_one, a21, &lda, a12, &lda, &one, a22, &lda
        )
        factor_unpivoted(dtype, below, right, a22, lda)


cdef class Lapack(Staged):
    cdef int getrf(self, Job* job, bint pivoting) except -1 nogil:
        cdef int m = job.a.rows, n = job.a.cols
        cdef int64 i
        for i in range(job.call.count):
            if pivoting:
                xgetrf[job.call.dtype](
                    &m, &n, matrix_at(&job.a, i), &m, job.pivots + i * min(m, n), job.info
                )
            else:
                factor_unpivoted(job.call.dtype, m, n, matrix_at(&job.a, i), m)
        return 0

    cdef int getrs(self, Job* job, int trans) except -1 nogil:
        cdef const char* letters = "NTC"
        cdef int n = job.a.rows
        cdef int64 i
        for i in range(job.call.count):
            xgetrs[job.call.dtype](
                &letters[trans], &n, &job.b.cols, matrix_at(&job.a, i), &n, job.pivots + i * n,
                matrix_at(&job.b, i), &n, job.info,
            )
        return 0

    cdef int potrf(self, Job* job) except -1 nogil:
        cdef int n = job.a.rows
        cdef int64 i
        for i in range(job.call.count):
            xpotrf[job.call.dtype]("L", &n, matrix_at(&job.a, i), &n, job.info + i)
        return 0

    cdef int trsm(self, Job* job, bint upper, bint adjoint) except -1 nogil:
        cdef Scalar one = scalar(job.call.dtype, 1)
        cdef const char* triangles = "LU"
        cdef const char* operations = "NC"
        cdef int n = job.a.rows
        cdef int64 i
        for i in range(job.call.count):
            xtrsm[job.call.dtype](
                "L", &triangles[upper != 0], &operations[adjoint != 0], "N", &n, &job.b.cols, &one,
                matrix_at(&job.a, i), &n, matrix_at(&job.b, i), &n,
            )
        return 0


backend = Lapack()
