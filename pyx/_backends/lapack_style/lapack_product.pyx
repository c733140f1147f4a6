"""The `lapack` back end's products. BLAS is column-major, so it makes X^T = B^T A^T."""

from batchla._backends.lapack_style.capsules cimport Gemm, resolve
from batchla._backends.lapack_style.staged cimport Scalar, matrix_at, scalar, seen_transposed
from batchla._core.call cimport Operand, int64, itemsize, kA, kB, kX, transposed

from scipy.linalg import cython_blas

ctypedef void (*Gemv)(
    const char* trans, int* m, int* n, Scalar* alpha, char* a, int* lda, char* x, int* x_step,
    Scalar* beta, char* y, int* y_step,
) noexcept nogil
ctypedef void (*Herk)(
    const char* uplo, const char* trans, int* n, int* k, Scalar* alpha, char* a, int* lda,
    Scalar* beta, char* c, int* ldc,
) noexcept nogil

cdef Gemm xgemm[4]
cdef Gemv xgemv[4]
cdef Herk xherk[4]
resolve(<void**>xherk, cython_blas, "syrk", "herk")
resolve(<void**>xgemm, cython_blas, "gemm", "gemm")
resolve(<void**>xgemv, cython_blas, "gemv", "gemv")

cdef const char* LETTERS = "NTC"
cdef int LONGEST_SUM = 1 << 16


cdef void multiply_rows(int64 count, Operand row, Operand b, Operand x) noexcept nogil:
    """x = row b, for a `row` that is not conjugated. Some BLAS's gemm would first copy b."""
    cdef Scalar one = scalar(x.dtype, 1), zero = scalar(x.dtype, 0)
    cdef int item = itemsize(x.dtype), trans, lead
    cdef int row_step = row.col_stride // item, x_step = x.col_stride // item
    cdef int64 i
    trans, lead = seen_transposed(b)
    if b.cols == 1 and lead == 1:  # As one dot product, whose sum has many parts.
        trans, lead = 1, b.rows
    cdef Operand stored = b if trans else transposed(b)
    for i in range(count):
        xgemv[x.dtype](
            &LETTERS[trans], &stored.rows, &stored.cols, &one, matrix_at(&b, i), &lead,
            matrix_at(&row, i), &row_step, &zero, matrix_at(&x, i), &x_step,
        )


cdef bint suits_gemv(Operand row, Operand b) noexcept nogil:
    """Down a row-major b, gemv adds its terms one by one. gemm adds them in blocks."""
    cdef bint one_by_one = seen_transposed(b)[0] == 0 and b.row_stride > itemsize(b.dtype)
    return row.rows == 1 and not row.layout_flags and not (one_by_one and b.rows > LONGEST_SUM)


cdef void multiply_squares(
    int dtype, int n, char* x, char* a, bool is_adjoint, char* b
) noexcept nogil:
    """See `Multiply` in include/batchla/algorithms/polynomial/host.hpp."""
    cdef Scalar one = scalar(dtype, 1), zero = scalar(dtype, 0)
    cdef const char* of_a = &LETTERS[2 * is_adjoint]
    if is_adjoint and a == b:
        xherk[dtype]("U", LETTERS, &n, &n, &one, a, &n, &zero, x, &n)
    else:
        xgemm[dtype](LETTERS, of_a, &n, &n, &n, &one, b, &n, a, &n, &zero, x, &n)


cdef void multiply_all(const Call* call) noexcept nogil:
    cdef Operand a = call.operands[kA], b = call.operands[kB], x = call.operands[kX]
    if suits_gemv(a, b):
        multiply_rows(call.count, a, b, x)
        return
    if not a.layout_flags and suits_gemv(transposed(b), transposed(a)):
        multiply_rows(call.count, transposed(b), transposed(a), transposed(x))
        return
    cdef Scalar one = scalar(x.dtype, 1), zero = scalar(x.dtype, 0)
    cdef int a_trans, b_trans, lda, ldb, ldx = x.row_stride // itemsize(x.dtype)
    cdef int64 i
    a_trans, lda = seen_transposed(a)
    b_trans, ldb = seen_transposed(b)
    for i in range(call.count):
        xgemm[x.dtype](
            &LETTERS[b_trans], &LETTERS[a_trans], &x.cols, &x.rows, &a.cols, &one,
            matrix_at(&b, i), &ldb, matrix_at(&a, i), &lda, &zero, matrix_at(&x, i), &ldx,
        )
