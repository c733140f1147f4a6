"""The `lapack` back end's LU, which halves a matrix so that BLAS's products do the work."""

from batchla._backends.lapack_style.capsules cimport resolve
from batchla._backends.lapack_style.staged cimport Scalar, scalar
from batchla._core.call cimport ceil_div, int64, itemsize

from scipy.linalg import cython_blas, cython_lapack


cdef extern from "batchla/cpu/corner.hpp" namespace "batchla::cpu" nogil:
    const int kCorner
    void solve_corner(int dtype, const char* triangle, char* b, int64 stride, int cols)

ctypedef void (*Getrf)(int* m, int* n, char* a, int* lda, int* pivots, int* info) noexcept nogil
ctypedef void (*Laswp)(
    int* n, char* a, int* lda, int* first, int* last, int* pivots, int* step
) noexcept nogil
ctypedef void (*Gemm)(
    const char* trans_a, const char* trans_b, int* m, int* n, int* k, void* alpha, char* a,
    int* lda, char* b, int* ldb, void* beta, char* c, int* ldc,
) noexcept nogil

cdef enum:
    # Up to here, OpenBLAS's own LU spends much of its time in slow triangular solves.
    LARGEST_HALVED = 512

cdef Getrf xgetrf[4]
cdef Laswp xlaswp[4]
cdef Trsm xtrsm[4]
cdef Gemm xgemm[4]

resolve(<void**>xgetrf, cython_lapack, "getrf", "getrf")
resolve(<void**>xlaswp, cython_lapack, "laswp", "laswp")
resolve(<void**>xtrsm, cython_blas, "trsm", "trsm")
resolve(<void**>xgemm, cython_blas, "gemm", "gemm")


# The parts of a matrix that is cut after k rows and k columns.
cdef struct Quarters:
    Block corner, right, below, rest


cdef Block part(Block a, int top, int bottom, int left, int right) noexcept nogil:
    a.data += (top + <int64>left * a.stride) * itemsize(a.dtype)
    a.rows, a.cols = bottom - top, right - left
    return a


cdef Quarters cut(Block a, int k) noexcept nogil:
    return Quarters(
        part(a, 0, k, 0, k), part(a, 0, k, k, a.cols), part(a, k, a.rows, 0, k),
        part(a, k, a.rows, k, a.cols),
    )


cdef void subtract_product(Block a, Block b, Block c) noexcept nogil:
    cdef Scalar one = scalar(a.dtype, 1), minus_one = scalar(a.dtype, -1)
    xgemm[a.dtype](
        "N", "N", &c.rows, &c.cols, &a.cols, &minus_one, a.data, &a.stride, b.data, &b.stride, &one,
        c.data, &c.stride,
    )


cdef int half_of(int size) noexcept nogil:
    return ceil_div(size, 2 * kCorner) * kCorner


cdef void solve_unit_lower(Block triangle, Block b) noexcept nogil:
    """Its order is a multiple of kCorner."""
    if b.rows == kCorner:
        solve_corner(b.dtype, triangle.data, b.data, b.stride, b.cols)
        return
    cdef int k = half_of(b.rows)
    cdef Quarters q = cut(triangle, k)
    cdef Block known = part(b, 0, k, 0, b.cols), rest = part(b, k, b.rows, 0, b.cols)
    solve_unit_lower(q.corner, known)
    subtract_product(q.below, known, rest)
    solve_unit_lower(q.rest, rest)


cdef void exchange_rows(Block a, int* pivots, int count) noexcept nogil:
    cdef int one = 1
    xlaswp[a.dtype](&a.cols, a.data, &a.stride, &one, &count, pivots, &one)


cdef void factor(Block a, int* pivots) noexcept nogil:
    cdef int steps = min(a.rows, a.cols), k = half_of(steps), info, i
    if steps <= kCorner or steps > LARGEST_HALVED:
        xgetrf[a.dtype](&a.rows, &a.cols, a.data, &a.stride, pivots, &info)
        return
    cdef Quarters q = cut(a, k)
    factor(part(a, 0, a.rows, 0, k), pivots)
    exchange_rows(q.right, pivots, k)
    solve_unit_lower(q.corner, q.right)
    subtract_product(q.below, q.right, q.rest)
    factor(q.rest, pivots + k)
    exchange_rows(q.below, pivots + k, steps - k)
    for i in range(k, steps):
        pivots[i] += k


cdef void factor_unpivoted(Block a) noexcept nogil:
    cdef Scalar one = scalar(a.dtype, 1)
    cdef int k = max(min(a.rows, a.cols) // 2, 1), lda = a.stride
    cdef Quarters q = cut(a, k)
    if k > 1:
        factor_unpivoted(q.corner)
    xtrsm[a.dtype]("R", "U", "N", "N", &q.below.rows, &k, &one, a.data, &lda, q.below.data, &lda)
    xtrsm[a.dtype]("L", "L", "N", "U", &k, &q.right.cols, &one, a.data, &lda, q.right.data, &lda)
    if q.rest.rows and q.rest.cols:
        subtract_product(q.below, q.right, q.rest)
        factor_unpivoted(q.rest)
