"""SciPy's LAPACK, one matrix at a time and without the GIL."""

from libc.limits cimport INT_MAX
from libc.string cimport memset

from batchla._backends.lapack_style.capsules cimport Trsm, resolve
from batchla._backends.lapack_style.lapack_direct cimport direct_scratch, is_direct, run_direct
from batchla._backends.lapack_style.lapack_lstsq cimport truncate, truncation_scratch
from batchla._backends.lapack_style.lapack_lu cimport Block, factor, factor_unpivoted, invert
from batchla._backends.lapack_style.lapack_polynomial cimport polynomial_scratch, run_polynomial
from batchla._backends.lapack_style.lapack_product cimport multiply_all
from batchla._backends.lapack_style.lapack_spectral cimport decompose_all, spectral_workspace
from batchla._backends.lapack_style.staged cimport (
    Job, Scalar, Staged, matrix_at, q_trans, reflectors, scalar, stage_identity, tau_at,
)
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, family_of, int64, is_factorization, is_polar, is_qr, itemsize,
    kComplex64, kFactored, kFloat64, kPolynomialFamily, kProduct, kTruncatedSolve, size_of,
    steps_of,
)

from scipy.linalg import cython_blas, cython_lapack

from batchla._core.table import FACTORIZATION_ROUTINES, POLYNOMIAL_ROUTINES


cdef extern from "batchla/cpu/lapack_faults.hpp" namespace "batchla::cpu" nogil:
    bint met_subnormal_pivot(int dtype, const char* factors, int64 m, int n)
    void factor_plainly(int dtype, char* matrix, int m, int n, int* pivots)

ctypedef void (*Getrs)(
    const char* trans, int* n, int* nrhs, char* a, int* lda, int* pivots, char* b, int* ldb,
    int* info,
) noexcept nogil
ctypedef void (*Potrf)(const char* uplo, int* n, char* a, int* lda, int* info) noexcept nogil
ctypedef void (*Geqrf)(
    int* m, int* n, char* a, int* lda, char* tau, char* work, int* lwork, int* info
) noexcept nogil
ctypedef void (*RealGeqp3)(
    int* m, int* n, char* a, int* lda, int* pivots, char* tau, char* work, int* lwork, int* info
) noexcept nogil
ctypedef void (*ComplexGeqp3)(
    int* m, int* n, char* a, int* lda, int* pivots, char* tau, char* work, int* lwork, char* norms,
    int* info,
) noexcept nogil
ctypedef void (*Orgqr)(
    int* m, int* n, int* k, char* a, int* lda, char* tau, char* work, int* lwork, int* info
) noexcept nogil
ctypedef void (*Ormqr)(
    const char* side, const char* trans, int* m, int* n, int* k, char* a, int* lda, char* tau,
    char* c, int* ldc, char* work, int* lwork, int* info,
) noexcept nogil

cdef enum:
    # LAPACK's widest block of reflectors, and the elements that ormqr keeps for their triangle.
    BLOCK = 64
    TRIANGLE = 65 * 64
    FEW_COLUMNS = 4  # Making a block's triangle takes longer than reflecting so many.
    # Above these, an SVD is faster than the iteration.
    LARGEST_SINGLE_POLAR = 104
    LARGEST_DOUBLE_POLAR = 88

cdef Getrs xgetrs[4]
cdef Potrf xpotrf[4]
cdef Trsm xtrsm[4]
cdef Geqrf xgeqrf[4]
cdef void* xgeqp3[4]
cdef Orgqr xorgqr[4]
cdef Ormqr xormqr[4]

resolve(<void**>xgetrs, cython_lapack, "getrs", "getrs")
resolve(<void**>xpotrf, cython_lapack, "potrf", "potrf")
resolve(<void**>xtrsm, cython_blas, "trsm", "trsm")
resolve(<void**>xgeqrf, cython_lapack, "geqrf", "geqrf")
resolve(xgeqp3, cython_lapack, "geqp3", "geqp3")
resolve(<void**>xorgqr, cython_lapack, "orgqr", "ungqr")
resolve(<void**>xormqr, cython_lapack, "ormqr", "unmqr")


cdef int work_elements(const Job* job) noexcept nogil:
    """Enough for the QR routines to work in blocks, but no more than they need."""
    cdef int64 cols = max(job.a.cols, job.b.cols), width = min(reflectors(job), <int>BLOCK)
    return min((cols + 1) * (width + 2) + TRIANGLE, <int64>INT_MAX)


cdef class Lapack(Staged):
    cdef const char* limit(self, const Call* call) except NULL nogil:
        if call.routine == kTruncatedSolve and not call.flags & kFactored:
            return "it needs R's inverse"
        cdef int largest = LARGEST_DOUBLE_POLAR if call.dtype & kFloat64 else LARGEST_SINGLE_POLAR
        if is_polar(call) and not steps_of(call) == size_of(call) <= largest:
            return "its iteration takes only small squares"
        return ""

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        if call.routine == kTruncatedSolve:
            return truncation_scratch(call, self)
        if family_of(call) == kPolynomialFamily:
            return polynomial_scratch(call)
        return direct_scratch(call) if is_direct(call) else Staged.scratch(self, call)

    cdef int run(self, const Call* call) except -1 nogil:
        if call.routine == kTruncatedSolve:
            return truncate(call, self)
        if family_of(call) == kPolynomialFamily:
            return run_polynomial(call)
        return run_direct(call) if is_direct(call) else Staged.run(self, call)

    cdef int64 workspace(self, const Job* job) except -1 nogil:
        if not is_factorization(&job.call):
            return 0 if job.call.routine == kProduct else spectral_workspace(job)
        if not is_qr(&job.call):
            return 0
        return (<int64>work_elements(job) + job.a.cols) * itemsize(job.call.dtype)

    cdef int getrf(self, Job* job, bint pivoting) except -1 nogil:
        memset(job.info, 0, job.call.count * sizeof(int))
        return self.getrf_again(job, pivoting)

    cdef bint marks_wrong_factors(self, Job* job) noexcept nogil:
        cdef bint marked = False
        cdef int64 i
        for i in range(job.call.count):
            a = matrix_at(&job.a, i)
            job.info[i] = met_subnormal_pivot(job.call.dtype, a, job.a.rows, job.a.cols)
            marked |= job.info[i]
        return marked

    cdef int getrf_again(self, Job* job, bint pivoting) except -1 nogil:
        cdef int m = job.a.rows, n = job.a.cols
        cdef int64 i
        for i in range(job.call.count):
            a = Block(matrix_at(&job.a, i), m, n, m, job.call.dtype)
            pivots = job.pivots + i * min(m, n)
            if job.info[i]:
                factor_plainly(a.dtype, a.data, m, n, pivots if pivoting else NULL)
            elif pivoting:
                factor(a, pivots)
            else:
                factor_unpivoted(a)
        return 0

    cdef int getri(self, Job* job) except -1 nogil:
        cdef int n = job.a.rows, dtype = job.call.dtype
        cdef int64 i
        stage_identity(job)
        for i in range(job.call.count):
            x = Block(matrix_at(&job.b, i), n, n, n, dtype)
            invert(Block(matrix_at(&job.a, i), n, n, n, dtype), job.pivots + i * n, x)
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
        cdef int m = job.a.rows, n = job.a.cols
        cdef int64 i
        for i in range(job.call.count):
            xtrsm[job.call.dtype](
                "L", &triangles[upper != 0], &operations[adjoint != 0], "N", &n, &job.b.cols, &one,
                matrix_at(&job.a, i), &m, matrix_at(&job.b, i), &m,
            )
        return 0

    cdef int geqrf(self, Job* job, bint pivoting) except -1 nogil:
        cdef int m = job.a.rows, n = job.a.cols, dtype = job.call.dtype, size = work_elements(job)
        cdef char* work = job.workspace
        cdef char* norms = work + <int64>size * itemsize(dtype)
        cdef int64 i
        memset(job.pivots, 0, job.call.count * n * sizeof(int))  # Leaves every column free to move.
        for i in range(job.call.count):
            a, tau, pivots = matrix_at(&job.a, i), tau_at(job, i), job.pivots + i * n
            if not pivoting:
                xgeqrf[dtype](&m, &n, a, &m, tau, work, &size, job.info)
            elif dtype < kComplex64:
                (<RealGeqp3>xgeqp3[dtype])(&m, &n, a, &m, pivots, tau, work, &size, job.info)
            else:
                (<ComplexGeqp3>xgeqp3[dtype])(
                    &m, &n, a, &m, pivots, tau, work, &size, norms, job.info
                )
        return 0

    cdef int orgqr(self, Job* job) except -1 nogil:
        cdef int m = job.a.rows, k = reflectors(job), size = work_elements(job)
        cdef int64 i
        for i in range(job.call.count):
            xorgqr[job.call.dtype](
                &m, &job.b.cols, &k, matrix_at(&job.b, i), &m, tau_at(job, i), job.workspace, &size,
                job.info,
            )
        return 0

    cdef int ormqr(self, Job* job, bint adjoint) except -1 nogil:
        cdef const char* letters = "NTC"
        cdef const char* trans = &letters[q_trans(job, adjoint)]
        cdef int m = job.a.rows, k = reflectors(job), size = work_elements(job)
        cdef int64 i
        # A batch that shares a matrix adds columns, which must not change a small one's bits.
        if 0 < job.b.cols <= FEW_COLUMNS and max(m, job.a.cols) > FIXED_ROUTE_SIZE:
            size = job.b.cols  # With no room for blocks, it takes single reflectors.
        for i in range(job.call.count):
            xormqr[job.call.dtype](
                "L", trans, &m, &job.b.cols, &k, matrix_at(&job.a, i), &m, tau_at(job, i),
                matrix_at(&job.b, i), &m, job.workspace, &size, job.info,
            )
        return 0

    cdef int gemm(self, Job* job) except -1 nogil:
        multiply_all(&job.call)
        return 0

    cdef int decompose(self, Job* job) except -1 nogil:
        return decompose_all(job)


backend = Lapack(
    (*FACTORIZATION_ROUTINES, *POLYNOMIAL_ROUTINES, "eigh", "svd", "truncated_solve", "product")
    + ("eig", "schur", "tridiagonal_solve", "banded_solve")
)
