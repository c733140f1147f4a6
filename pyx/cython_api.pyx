# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""batchla's operations for `cimport`, over memoryviews and over device pointers."""

from batchla._capi cimport operations as run
from batchla._capi.request cimport Place, Stack
from batchla._capi.stacks cimport element, packed, strided, viewed

cdef Place HOST = Place(False, NULL)


cdef Place gpu(void* stream) noexcept nogil:
    return Place(True, stream)


cdef Stack matrices(const element[:, :, :] x) noexcept nogil:
    return viewed(&x[0, 0, 0], x.shape, x.strides, 3)


cdef Stack vectors(const element[:, :] x) noexcept nogil:
    return viewed(&x[0, 0], x.shape, x.strides, 2)


cdef Stack numbers(const element[:] x) noexcept nogil:
    return viewed(&x[0], x.shape, x.strides, 1)


cdef int lu_factor(scalar[:, :, :] a, int32_t[:, :] pivots, int32_t[:] info) except -1 nogil:
    return run.lu_factor(HOST, matrices(a), vectors(pivots), numbers(info))


cdef int lu_solve(
    const scalar[:, :, :] lu, const int32_t[:, :] pivots, scalar[:, :, :] b, char trans,
    int32_t[:] info,
) except -1 nogil:
    return run.lu_solve(HOST, matrices(lu), vectors(pivots), matrices(b), trans, numbers(info))


cdef int solve(const scalar[:, :, :] a, scalar[:, :, :] b, int32_t[:] info) except -1 nogil:
    return run.solve(HOST, matrices(a), matrices(b), numbers(info))


cdef int inv(scalar[:, :, :] a, int32_t[:] info) except -1 nogil:
    return run.inv(HOST, matrices(a), numbers(info))


cdef int det(const scalar[:, :, :] a, scalar[:] result, int32_t[:] info) except -1 nogil:
    return run.det(HOST, matrices(a), numbers(result), numbers(info))


cdef int slogdet(
    const scalar[:, :, :] a, scalar[:] sign, real[:] logabsdet, int32_t[:] info
) except -1 nogil:
    return run.slogdet(HOST, matrices(a), numbers(sign), numbers(logabsdet), numbers(info))


cdef int cholesky(scalar[:, :, :] a, bint upper, int32_t[:] info) except -1 nogil:
    return run.cholesky(HOST, matrices(a), upper, numbers(info))


cdef int cholesky_solve(
    const scalar[:, :, :] factor, scalar[:, :, :] b, bint upper, int32_t[:] info
) except -1 nogil:
    return run.cholesky_solve(HOST, matrices(factor), matrices(b), upper, numbers(info))


cdef int solve_positive(
    const scalar[:, :, :] a, scalar[:, :, :] b, bint lower, int32_t[:] info
) except -1 nogil:
    return run.solve_positive(HOST, matrices(a), matrices(b), lower, numbers(info))


cdef int solve_triangular(
    const scalar[:, :, :] a, scalar[:, :, :] b, bint lower, char trans, bint unit_diagonal,
    int32_t[:] info,
) except -1 nogil:
    return run.solve_triangular(
        HOST, matrices(a), matrices(b), lower, trans, unit_diagonal, numbers(info)
    )


cdef int qr(
    const scalar[:, :, :] a, scalar[:, :, :] q, scalar[:, :, :] r, bint complete, int32_t[:] info
) except -1 nogil:
    return run.qr(HOST, matrices(a), matrices(q), matrices(r), complete, numbers(info))


cdef int qr_factor(scalar[:, :, :] a, scalar[:, :] tau, int32_t[:] info) except -1 nogil:
    return run.qr_factor(HOST, matrices(a), vectors(tau), numbers(info))


cdef int qr_factor_pivoted(
    scalar[:, :, :] a, scalar[:, :] tau, int32_t[:, :] pivots, int32_t[:] info
) except -1 nogil:
    return run.qr_factor_pivoted(HOST, matrices(a), vectors(tau), vectors(pivots), numbers(info))


cdef int apply_q(
    const scalar[:, :, :] factors, const scalar[:, :] tau, scalar[:, :, :] b, bint adjoint,
    int32_t[:] info,
) except -1 nogil:
    return run.apply_q(HOST, matrices(factors), vectors(tau), matrices(b), adjoint, numbers(info))


cdef int qr_solve(
    const scalar[:, :, :] factors, const scalar[:, :] tau, const scalar[:, :, :] b,
    scalar[:, :, :] x, int32_t[:] info,
) except -1 nogil:
    return run.qr_solve(
        HOST, matrices(factors), vectors(tau), matrices(b), matrices(x), numbers(info)
    )


cdef int qr_solve_pivoted(
    const scalar[:, :, :] factors, const scalar[:, :] tau, const int32_t[:, :] pivots,
    const scalar[:, :, :] b, scalar[:, :, :] x, int32_t[:] info,
) except -1 nogil:
    return run.qr_solve_pivoted(
        HOST, matrices(factors), vectors(tau), vectors(pivots), matrices(b), matrices(x),
        numbers(info),
    )


cdef int eigh(scalar[:, :, :] a, real[:, :] w, bint upper, int32_t[:] info) except -1 nogil:
    return run.eigh(HOST, matrices(a), vectors(w), upper, numbers(info))


cdef int eigvalsh(
    const scalar[:, :, :] a, real[:, :] w, bint upper, int32_t[:] info
) except -1 nogil:
    return run.eigvalsh(HOST, matrices(a), vectors(w), upper, numbers(info))


cdef int svd(
    const scalar[:, :, :] a, scalar[:, :, :] u, real[:, :] s, scalar[:, :, :] vh,
    bint full_matrices, int32_t[:] info,
) except -1 nogil:
    return run.svd(
        HOST, matrices(a), matrices(u), vectors(s), matrices(vh), full_matrices, numbers(info)
    )


cdef int svdvals(const scalar[:, :, :] a, real[:, :] s, int32_t[:] info) except -1 nogil:
    return run.svdvals(HOST, matrices(a), vectors(s), numbers(info))


cdef int lstsq(
    const scalar[:, :, :] a, const scalar[:, :, :] b, scalar[:, :, :] x, real[:, :] residuals,
    int32_t[:] rank, double rcond, int32_t[:] info,
) except -1 nogil:
    return run.lstsq(
        HOST, matrices(a), matrices(b), matrices(x), vectors(residuals), numbers(rank), rcond,
        numbers(info),
    )


cdef int device_lu_factor(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, int32_t* pivots,
    int32_t* info, void* stream,
) except -1 nogil:
    return run.lu_factor(
        gpu(stream), strided(a, a_strides, count, m, n), packed(pivots, count, min(m, n)),
        packed(info, count, 1),
    )


cdef int device_lu_solve(
    int64_t count, int64_t n, int64_t k, const scalar* lu, Strides lu_strides,
    const int32_t* pivots, scalar* b, Strides b_strides, char trans, int32_t* info, void* stream,
) except -1 nogil:
    return run.lu_solve(
        gpu(stream), strided(lu, lu_strides, count, n, n), packed(pivots, count, n),
        strided(b, b_strides, count, n, k), trans, packed(info, count, 1),
    )


cdef int device_solve(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, int32_t* info, void* stream,
) except -1 nogil:
    return run.solve(
        gpu(stream), strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, k),
        packed(info, count, 1),
    )


cdef int device_inv(
    int64_t count, int64_t n, scalar* a, Strides a_strides, int32_t* info, void* stream
) except -1 nogil:
    return run.inv(gpu(stream), strided(a, a_strides, count, n, n), packed(info, count, 1))


cdef int device_det(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, scalar* result, int32_t* info,
    void* stream,
) except -1 nogil:
    return run.det(
        gpu(stream), strided(a, a_strides, count, n, n), packed(result, count, 1),
        packed(info, count, 1),
    )


cdef int device_slogdet(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, scalar* sign, real* logabsdet,
    int32_t* info, void* stream,
) except -1 nogil:
    return run.slogdet(
        gpu(stream), strided(a, a_strides, count, n, n), packed(sign, count, 1),
        packed(logabsdet, count, 1), packed(info, count, 1),
    )


cdef int device_cholesky(
    int64_t count, int64_t n, scalar* a, Strides a_strides, bint upper, int32_t* info, void* stream
) except -1 nogil:
    return run.cholesky(
        gpu(stream), strided(a, a_strides, count, n, n), upper, packed(info, count, 1)
    )


cdef int device_cholesky_solve(
    int64_t count, int64_t n, int64_t k, const scalar* factor, Strides factor_strides, scalar* b,
    Strides b_strides, bint upper, int32_t* info, void* stream,
) except -1 nogil:
    return run.cholesky_solve(
        gpu(stream), strided(factor, factor_strides, count, n, n),
        strided(b, b_strides, count, n, k), upper, packed(info, count, 1),
    )


cdef int device_solve_positive(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, bint lower, int32_t* info, void* stream,
) except -1 nogil:
    return run.solve_positive(
        gpu(stream), strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, k), lower,
        packed(info, count, 1),
    )


cdef int device_solve_triangular(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, bint lower, char trans, bint unit_diagonal, int32_t* info, void* stream,
) except -1 nogil:
    return run.solve_triangular(
        gpu(stream), strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, k), lower,
        trans, unit_diagonal, packed(info, count, 1),
    )


cdef int device_qr(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, scalar* q,
    Strides q_strides, scalar* r, Strides r_strides, bint complete, int32_t* info, void* stream,
) except -1 nogil:
    cdef int64_t order = m if complete else min(m, n)
    return run.qr(
        gpu(stream), strided(a, a_strides, count, m, n), strided(q, q_strides, count, m, order),
        strided(r, r_strides, count, order, n), complete, packed(info, count, 1),
    )


cdef int device_qr_factor(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, scalar* tau, int32_t* info,
    void* stream,
) except -1 nogil:
    return run.qr_factor(
        gpu(stream), strided(a, a_strides, count, m, n), packed(tau, count, min(m, n)),
        packed(info, count, 1),
    )


cdef int device_qr_factor_pivoted(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, scalar* tau, int32_t* pivots,
    int32_t* info, void* stream,
) except -1 nogil:
    return run.qr_factor_pivoted(
        gpu(stream), strided(a, a_strides, count, m, n), packed(tau, count, min(m, n)),
        packed(pivots, count, n), packed(info, count, 1),
    )


cdef int device_apply_q(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, scalar* b, Strides b_strides, bint adjoint, int32_t* info, void* stream,
) except -1 nogil:
    return run.apply_q(
        gpu(stream), strided(factors, factors_strides, count, m, n), packed(tau, count, min(m, n)),
        strided(b, b_strides, count, m, k), adjoint, packed(info, count, 1),
    )


cdef int device_qr_solve(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, const scalar* b, Strides b_strides, scalar* x, Strides x_strides,
    int32_t* info, void* stream,
) except -1 nogil:
    return run.qr_solve(
        gpu(stream), strided(factors, factors_strides, count, m, n), packed(tau, count, min(m, n)),
        strided(b, b_strides, count, m, k), strided(x, x_strides, count, n, k),
        packed(info, count, 1),
    )


cdef int device_qr_solve_pivoted(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, const int32_t* pivots, const scalar* b, Strides b_strides, scalar* x,
    Strides x_strides, int32_t* info, void* stream,
) except -1 nogil:
    return run.qr_solve_pivoted(
        gpu(stream), strided(factors, factors_strides, count, m, n), packed(tau, count, min(m, n)),
        packed(pivots, count, n), strided(b, b_strides, count, m, k),
        strided(x, x_strides, count, n, k), packed(info, count, 1),
    )


cdef int device_eigh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, real* w, bint upper, int32_t* info,
    void* stream,
) except -1 nogil:
    return run.eigh(
        gpu(stream), strided(a, a_strides, count, n, n), packed(w, count, n), upper,
        packed(info, count, 1),
    )


cdef int device_eigvalsh(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, real* w, bint upper,
    int32_t* info, void* stream,
) except -1 nogil:
    return run.eigvalsh(
        gpu(stream), strided(a, a_strides, count, n, n), packed(w, count, n), upper,
        packed(info, count, 1),
    )


cdef int device_svd(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, scalar* u,
    Strides u_strides, real* s, scalar* vh, Strides vh_strides, bint full_matrices, int32_t* info,
    void* stream,
) except -1 nogil:
    return run.svd(
        gpu(stream), strided(a, a_strides, count, m, n),
        strided(u, u_strides, count, m, m if full_matrices else min(m, n)),
        packed(s, count, min(m, n)),
        strided(vh, vh_strides, count, n if full_matrices else min(m, n), n), full_matrices,
        packed(info, count, 1),
    )


cdef int device_svdvals(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, real* s, int32_t* info,
    void* stream,
) except -1 nogil:
    return run.svdvals(
        gpu(stream), strided(a, a_strides, count, m, n), packed(s, count, min(m, n)),
        packed(info, count, 1),
    )


cdef int device_lstsq(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* a, Strides a_strides,
    const scalar* b, Strides b_strides, scalar* x, Strides x_strides, real* residuals,
    int32_t* rank, double rcond, int32_t* info, void* stream,
) except -1 nogil:
    return run.lstsq(
        gpu(stream), strided(a, a_strides, count, m, n), strided(b, b_strides, count, m, k),
        strided(x, x_strides, count, n, k), packed(residuals, count, k), packed(rank, count, 1),
        rcond, packed(info, count, 1),
    )
