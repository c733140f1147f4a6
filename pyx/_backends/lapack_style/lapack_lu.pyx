"""The `lapack` back end's LU and inverse, which halve a matrix so that products do the work."""

from batchla._backends.lapack_style.capsules cimport Gemm, Trsm, resolve
from batchla._backends.lapack_style.staged cimport Scalar, scalar
from batchla._core.call cimport ceil_div, int64, itemsize

from scipy.linalg import cython_blas, cython_lapack


cdef extern from "batchla/cpu/corner.hpp" namespace "batchla::cpu" nogil:
    const int kCorner
    void solve_corner(int dtype, bint upper, const char* a, char* b, int64 stride, int n, int cols)

ctypedef void (*Getrf)(int* m, int* n, char* a, int* lda, int* pivots, int* info) noexcept nogil
ctypedef void (*Laswp)(
    int* n, char* a, int* lda, int* first, int* last, int* pivots, int* step
) noexcept nogil
ctypedef void (*Swap)(int* n, char* x, int* x_step, char* y, int* y_step) noexcept nogil

cdef enum:
    # Up to here, OpenBLAS's own LU spends much of its time in slow triangular solves.
    LARGEST_HALVED = 512

cdef Getrf xgetrf[4]
cdef Laswp xlaswp[4]
cdef Trsm xtrsm[4]
cdef Swap xswap[4]
cdef Gemm xgemm[4]

resolve(<void**>xgetrf, cython_lapack, "getrf", "getrf")
resolve(<void**>xlaswp, cython_lapack, "laswp", "laswp")
resolve(<void**>xtrsm, cython_blas, "trsm", "trsm")
resolve(<void**>xswap, cython_blas, "swap", "swap")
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


cdef void substitute(Block factors, Block b, bint upper) noexcept nogil:
    """With U, or with the unit triangle L."""
    if b.rows <= kCorner:
        solve_corner(b.dtype, upper, factors.data, b.data, b.stride, b.rows, b.cols)
        return
    cdef int k = half_of(b.rows)
    cdef Quarters q = cut(factors, k)
    cdef Block top = part(b, 0, k, 0, b.cols), bottom = part(b, k, b.rows, 0, b.cols)
    if upper:
        substitute(q.rest, bottom, upper)
        subtract_product(q.right, bottom, top)
        substitute(q.corner, top, upper)
    else:
        substitute(q.corner, top, upper)
        subtract_product(q.below, top, bottom)
        substitute(q.rest, bottom, upper)


cdef void invert_lower(Block factors, Block x) noexcept nogil:
    """x starts as the identity, whose zeros on the right need no work."""
    if x.rows <= 2 * kCorner:
        substitute(factors, x, False)
        return
    cdef Quarters q = cut(factors, half_of(x.rows)), of_x = cut(x, half_of(x.rows))
    invert_lower(q.corner, of_x.corner)
    subtract_product(q.below, of_x.corner, of_x.below)
    substitute(q.rest, of_x.below, False)
    invert_lower(q.rest, of_x.rest)


cdef void invert(Block factors, const int* pivots, Block x) noexcept nogil:
    """Turn x from the identity into inv(U) inv(L) P."""
    cdef int k, one = 1
    invert_lower(factors, x)
    substitute(factors, x, True)
    for k in reversed(range(x.cols)):
        other = part(x, 0, x.rows, pivots[k] - 1, pivots[k]).data
        xswap[x.dtype](&x.rows, part(x, 0, x.rows, k, k + 1).data, &one, other, &one)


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
    substitute(q.corner, q.right, False)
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
