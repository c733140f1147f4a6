# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""batchla's operations for `cimport`, over memoryviews and over device pointers."""

from batchla._capi.forms cimport Form, Place, declare, run, transposition
from batchla._capi.stacks cimport Stack, element, packed, spaced, strided, viewed
from batchla._core.call cimport kColumnPivoting, kTranspose, kUnitDiagonal, kUpper

import batchla._ops as ops

cdef Form LU_FACTOR = declare("lu_factor", ops.lu.LU_FACTOR, "a -> a pivots")
cdef Form LU_SOLVE = declare("lu_solve", ops.lu.WITH_FACTORS["solve"], "lu pivots b -> b")
cdef Form SOLVE = declare("solve", ops.lu.FUSED["solve"], "a b -> b")
cdef Form INV = declare("inv", ops.lu.FUSED["inv"], "a -> a")
cdef Form DET = declare("det", ops.lu.FUSED["det"], "a -> result")
cdef Form SLOGDET = declare("slogdet", ops.lu.FUSED["slogdet"], "a -> sign logabsdet")
cdef Form CHOLESKY = declare("cholesky", ops.cholesky.CHOLESKY, "a -> a")
cdef Form CHOLESKY_SOLVE = declare("cholesky_solve", ops.cholesky.CHOLESKY_SOLVE, "factor b -> b")
cdef Form SOLVE_POSITIVE = declare("solve_positive", ops.cholesky.POSITIVE_SOLVE, "a b -> b")
cdef Form SOLVE_TRIANGULAR = declare(
    "solve_triangular", ops.triangular.TRIANGULAR_SOLVE, "a b -> b"
)
cdef Form QR = declare("qr", ops.qr.QR_MODES["reduced"], "a -> q r")
cdef Form COMPLETE_QR = declare("qr", ops.qr.QR_MODES["complete"], "a -> q r")
cdef Form QR_FACTOR = declare("qr_factor", ops.qr.QR_FACTOR, "a -> a tau")
cdef Form QR_FACTOR_PIVOTED = declare(
    "qr_factor_pivoted", ops.qr.PIVOTED_QR_FACTOR, "a -> a tau pivots"
)
cdef Form APPLY_Q = declare("apply_q", ops.qr_result.APPLY_Q, "factors tau info b -> b")
cdef Form QR_SOLVE = declare("qr_solve", ops.qr_result.QR_SOLVE, "factors tau info b -> x")
cdef Form QR_SOLVE_PIVOTED = declare(
    "qr_solve_pivoted", ops.qr_result.PIVOTED_QR_SOLVE, "factors tau info pivots b -> x"
)
cdef Form EIGH = declare("eigh", ops.eigh.EIGH, "a -> w a")
cdef Form EIGVALSH = declare("eigvalsh", ops.eigh.EIGVALSH, "a -> w")
cdef Form SVD = declare("svd", ops.svd.SVDS[False, True, False], "a -> u s vh")
cdef Form FULL_SVD = declare("svd", ops.svd.SVDS[True, True, False], "a -> u s vh")
cdef Form SVDVALS = declare("svdvals", ops.svd.SVDVALS, "a -> s")
cdef Form LSTSQ = declare("lstsq", ops.rank.FAST_LSTSQ, "a b -> x residuals rank")
cdef Form MATMUL = declare("matmul", ops.product.MATMUL, "a b -> x")
cdef Form GENERALIZED_EIGH = declare("generalized_eigh", ops.eigh.GENERALIZED_EIGH, "a b -> w a")
cdef Form GENERALIZED_EIGVALSH = declare(
    "generalized_eigvalsh", ops.eigh.GENERALIZED_EIGVALSH, "a b -> w"
)
cdef Form SQRTMH = declare("sqrtmh", ops.functions.HERMITIAN_FUNCTIONS["sqrtmh"], "a -> a")
cdef Form LOGMH = declare("logmh", ops.functions.HERMITIAN_FUNCTIONS["logmh"], "a -> a")
cdef Form EXPMH = declare("expmh", ops.functions.HERMITIAN_FUNCTIONS["expmh"], "a -> a")
cdef Form POWMH = declare("powmh", ops.functions.HERMITIAN_FUNCTIONS["powmh"], "a -> a")
cdef Form EXPM = declare("expm", ops.functions.EXPM, "a -> a")
cdef Form NEAREST_ROTATION = declare("nearest_rotation", ops.polar.NEAREST_ROTATION, "a -> a")
cdef Form POLAR = declare("polar", ops.polar.POLARS["right"], "a -> a p")
cdef Form LEFT_POLAR = declare("polar", ops.polar.POLARS["left"], "a -> a p")
cdef Form EIGVALS = declare("eigvals", ops.eig.EIGVALS, "a -> w")
cdef Form EIG = declare("eig", ops.eig.EIG, "a -> w v")
cdef Form SCHUR = declare("schur", ops.eig.SCHURS["real"], "a -> a z")
cdef Form SOLVE_TRIDIAGONAL = declare("solve_tridiagonal", ops.banded.TRIDIAGONAL, "d dl du b -> b")
cdef Form SOLVE_BANDED = declare("solve_banded", ops.banded.BANDED, "ab b -> b")
cdef Form SOLVE_SYMMETRIC = declare("solve_symmetric", ops.condition.SOLVES["sym"], "a b -> b")
cdef Form SOLVE_HERMITIAN = declare("solve_symmetric", ops.condition.SOLVES["her"], "a b -> b")
cdef Form RCOND = declare("rcond", ops.condition.RCOND, "a -> result")
cdef Form SOLVE_CONDITIONED = declare("solve_conditioned", ops.condition.SOLVES["gen"], "a b -> b")
cdef Form INV_CONDITIONED = declare("inv_conditioned", ops.condition.INVERT, "a -> a")

cdef Place HOST = Place(False, NULL)


cdef Place gpu(void* stream) noexcept nogil:
    return Place(True, stream)


cdef int side(bint upper) noexcept nogil:
    return kUpper if upper else 0


cdef int triangle_flags(Place place, bint lower, char trans, bint unit_diagonal) except -1 nogil:
    cdef int flags = transposition(&SOLVE_TRIANGULAR, place, trans)
    return flags | side(not lower) | (kUnitDiagonal if unit_diagonal else 0)


cdef Stack matrices(const element[:, :, :] x) noexcept nogil:
    return viewed(&x[0, 0, 0], x.shape, x.strides, 3)


cdef Stack vectors(const element[:, :] x) noexcept nogil:
    return viewed(&x[0, 0], x.shape, x.strides, 2)


cdef Stack numbers(const element[:] x) noexcept nogil:
    return viewed(&x[0], x.shape, x.strides, 1)


cdef int lu_factor(scalar[:, :, :] a, int32_t[:, :] pivots, int32_t[:] info) except -1 nogil:
    return run(&LU_FACTOR, HOST, 0, [matrices(a), vectors(pivots), numbers(info)])


cdef int lu_solve(
    const scalar[:, :, :] lu, const int32_t[:, :] pivots, scalar[:, :, :] b, char trans,
    int32_t[:] info,
) except -1 nogil:
    return run(
        &LU_SOLVE, HOST, transposition(&LU_SOLVE, HOST, trans),
        [matrices(lu), vectors(pivots), matrices(b), numbers(info)],
    )


cdef int solve(const scalar[:, :, :] a, scalar[:, :, :] b, int32_t[:] info) except -1 nogil:
    return run(&SOLVE, HOST, 0, [matrices(a), matrices(b), numbers(info)])


cdef int inv(scalar[:, :, :] a, int32_t[:] info) except -1 nogil:
    return run(&INV, HOST, 0, [matrices(a), numbers(info)])


cdef int det(const scalar[:, :, :] a, scalar[:] result, int32_t[:] info) except -1 nogil:
    return run(&DET, HOST, 0, [matrices(a), numbers(result), numbers(info)])


cdef int slogdet(
    const scalar[:, :, :] a, scalar[:] sign, real[:] logabsdet, int32_t[:] info
) except -1 nogil:
    return run(&SLOGDET, HOST, 0, [matrices(a), numbers(sign), numbers(logabsdet), numbers(info)])


cdef int cholesky(scalar[:, :, :] a, bint upper, int32_t[:] info) except -1 nogil:
    return run(&CHOLESKY, HOST, side(upper), [matrices(a), numbers(info)])


cdef int cholesky_solve(
    const scalar[:, :, :] factor, scalar[:, :, :] b, bint upper, int32_t[:] info
) except -1 nogil:
    return run(&CHOLESKY_SOLVE, HOST, side(upper), [matrices(factor), matrices(b), numbers(info)])


cdef int solve_positive(
    const scalar[:, :, :] a, scalar[:, :, :] b, bint lower, int32_t[:] info
) except -1 nogil:
    return run(&SOLVE_POSITIVE, HOST, side(not lower), [matrices(a), matrices(b), numbers(info)])


cdef int solve_triangular(
    const scalar[:, :, :] a, scalar[:, :, :] b, bint lower, char trans, bint unit_diagonal,
    int32_t[:] info,
) except -1 nogil:
    return run(
        &SOLVE_TRIANGULAR, HOST, triangle_flags(HOST, lower, trans, unit_diagonal),
        [matrices(a), matrices(b), numbers(info)],
    )


cdef int qr(
    const scalar[:, :, :] a, scalar[:, :, :] q, scalar[:, :, :] r, bint complete, int32_t[:] info
) except -1 nogil:
    return run(
        &COMPLETE_QR if complete else &QR, HOST, 0,
        [matrices(a), matrices(q), matrices(r), numbers(info)],
    )


cdef int qr_factor(scalar[:, :, :] a, scalar[:, :] tau, int32_t[:] info) except -1 nogil:
    return run(&QR_FACTOR, HOST, 0, [matrices(a), vectors(tau), numbers(info)])


cdef int qr_factor_pivoted(
    scalar[:, :, :] a, scalar[:, :] tau, int32_t[:, :] pivots, int32_t[:] info
) except -1 nogil:
    return run(
        &QR_FACTOR_PIVOTED, HOST, 0, [matrices(a), vectors(tau), vectors(pivots), numbers(info)]
    )


cdef int apply_q(
    const scalar[:, :, :] factors, const scalar[:, :] tau, scalar[:, :, :] b, bint adjoint,
    int32_t[:] info,
) except -1 nogil:
    return run(
        &APPLY_Q, HOST, kTranspose if adjoint else 0,
        [matrices(factors), vectors(tau), matrices(b), numbers(info)],
    )


cdef int qr_solve(
    const scalar[:, :, :] factors, const scalar[:, :] tau, const scalar[:, :, :] b,
    scalar[:, :, :] x, int32_t[:] info,
) except -1 nogil:
    return run(
        &QR_SOLVE, HOST, 0,
        [matrices(factors), vectors(tau), matrices(b), matrices(x), numbers(info)],
    )


cdef int qr_solve_pivoted(
    const scalar[:, :, :] factors, const scalar[:, :] tau, const int32_t[:, :] pivots,
    const scalar[:, :, :] b, scalar[:, :, :] x, int32_t[:] info,
) except -1 nogil:
    return run(
        &QR_SOLVE_PIVOTED, HOST, kColumnPivoting,
        [matrices(factors), vectors(tau), vectors(pivots), matrices(b), matrices(x), numbers(info)],
    )


cdef int eigh(scalar[:, :, :] a, real[:, :] w, bint upper, int32_t[:] info) except -1 nogil:
    return run(&EIGH, HOST, side(upper), [matrices(a), vectors(w), numbers(info)])


cdef int eigvalsh(
    const scalar[:, :, :] a, real[:, :] w, bint upper, int32_t[:] info
) except -1 nogil:
    return run(&EIGVALSH, HOST, side(upper), [matrices(a), vectors(w), numbers(info)])


cdef int svd(
    const scalar[:, :, :] a, scalar[:, :, :] u, real[:, :] s, scalar[:, :, :] vh,
    bint full_matrices, int32_t[:] info,
) except -1 nogil:
    return run(
        &FULL_SVD if full_matrices else &SVD, HOST, 0,
        [matrices(a), matrices(u), vectors(s), matrices(vh), numbers(info)],
    )


cdef int svdvals(const scalar[:, :, :] a, real[:, :] s, int32_t[:] info) except -1 nogil:
    return run(&SVDVALS, HOST, 0, [matrices(a), vectors(s), numbers(info)])


cdef int lstsq(
    const scalar[:, :, :] a, const scalar[:, :, :] b, scalar[:, :, :] x, real[:, :] residuals,
    int32_t[:] rank, double rcond, int32_t[:] info,
) except -1 nogil:
    return run(
        &LSTSQ, HOST, 0,
        [
            matrices(a), matrices(b), matrices(x), vectors(residuals), numbers(rank), numbers(info),
        ],
        rcond,
    )


cdef int matmul(
    const scalar[:, :, :] a, const scalar[:, :, :] b, scalar[:, :, :] x, int32_t[:] info
) except -1 nogil:
    return run(&MATMUL, HOST, 0, [matrices(a), matrices(b), matrices(x), numbers(info)])


cdef int generalized_eigh(
    scalar[:, :, :] a, const scalar[:, :, :] b, real[:, :] w, bint upper, int32_t[:] info
) except -1 nogil:
    return run(
        &GENERALIZED_EIGH, HOST, side(upper),
        [matrices(a), matrices(b), vectors(w), numbers(info)],
    )


cdef int generalized_eigvalsh(
    const scalar[:, :, :] a, const scalar[:, :, :] b, real[:, :] w, bint upper, int32_t[:] info
) except -1 nogil:
    return run(
        &GENERALIZED_EIGVALSH, HOST, side(upper),
        [matrices(a), matrices(b), vectors(w), numbers(info)],
    )


cdef int sqrtmh(scalar[:, :, :] a, double floor, bint upper, int32_t[:] info) except -1 nogil:
    return run(&SQRTMH, HOST, side(upper), [matrices(a), numbers(info)], floor, 0.5)


cdef int logmh(scalar[:, :, :] a, double floor, bint upper, int32_t[:] info) except -1 nogil:
    return run(&LOGMH, HOST, side(upper), [matrices(a), numbers(info)], floor)


cdef int expmh(scalar[:, :, :] a, double floor, bint upper, int32_t[:] info) except -1 nogil:
    return run(&EXPMH, HOST, side(upper), [matrices(a), numbers(info)], floor)


cdef int powmh(
    scalar[:, :, :] a, double p, double floor, bint upper, int32_t[:] info
) except -1 nogil:
    return run(&POWMH, HOST, side(upper), [matrices(a), numbers(info)], floor, p)


cdef int expm(scalar[:, :, :] a, int32_t[:] info) except -1 nogil:
    return run(&EXPM, HOST, 0, [matrices(a), numbers(info)])


cdef int nearest_rotation(real[:, :, :] a, int32_t[:] info) except -1 nogil:
    return run(&NEAREST_ROTATION, HOST, 0, [matrices(a), numbers(info)])


cdef int polar(scalar[:, :, :] a, scalar[:, :, :] p, bint left, int32_t[:] info) except -1 nogil:
    return run(&LEFT_POLAR if left else &POLAR, HOST, 0, [matrices(a), matrices(p), numbers(info)])


cdef int eigvals(const scalar[:, :, :] a, complex_scalar[:, :] w, int32_t[:] info) except -1 nogil:
    return run(&EIGVALS, HOST, 0, [matrices(a), vectors(w), numbers(info)])


cdef int eig(
    const scalar[:, :, :] a, complex_scalar[:, :] w, complex_scalar[:, :, :] v, int32_t[:] info
) except -1 nogil:
    return run(&EIG, HOST, 0, [matrices(a), vectors(w), matrices(v), numbers(info)])


cdef int schur(scalar[:, :, :] a, scalar[:, :, :] z, int32_t[:] info) except -1 nogil:
    return run(&SCHUR, HOST, 0, [matrices(a), matrices(z), numbers(info)])


cdef int solve_tridiagonal(
    const scalar[:, :] dl, const scalar[:, :] d, const scalar[:, :] du, scalar[:, :, :] b,
    int32_t[:] info,
) except -1 nogil:
    return run(
        &SOLVE_TRIDIAGONAL, HOST, 0,
        [vectors(d), vectors(dl), vectors(du), matrices(b), numbers(info)],
    )


cdef int solve_banded(
    const scalar[:, :, :] ab, scalar[:, :, :] b, int64_t lower, int32_t[:] info
) except -1 nogil:
    return run(&SOLVE_BANDED, HOST, 0, [matrices(ab), matrices(b), numbers(info)], -1, lower)


cdef int solve_symmetric(
    const scalar[:, :, :] a, scalar[:, :, :] b, bint lower, bint hermitian, int32_t[:] info
) except -1 nogil:
    return run(
        &SOLVE_HERMITIAN if hermitian else &SOLVE_SYMMETRIC, HOST, side(not lower),
        [matrices(a), matrices(b), numbers(info)],
        0,
    )


cdef int rcond(const scalar[:, :, :] a, real[:] result, int32_t[:] info) except -1 nogil:
    return run(&RCOND, HOST, 0, [matrices(a), numbers(result), numbers(info)], 0)


cdef int solve_conditioned(
    const scalar[:, :, :] a, scalar[:, :, :] b, double least, int32_t[:] info
) except -1 nogil:
    return run(&SOLVE_CONDITIONED, HOST, 0, [matrices(a), matrices(b), numbers(info)], least)


cdef int inv_conditioned(scalar[:, :, :] a, double least, int32_t[:] info) except -1 nogil:
    return run(&INV_CONDITIONED, HOST, 0, [matrices(a), numbers(info)], least)


cdef int device_lu_factor(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, int32_t* pivots,
    int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &LU_FACTOR, gpu(stream), 0,
        [
            strided(a, a_strides, count, m, n), packed(pivots, count, min(m, n)),
            packed(info, count, 1),
        ],
    )


cdef int device_lu_solve(
    int64_t count, int64_t n, int64_t k, const scalar* lu, Strides lu_strides,
    const int32_t* pivots, scalar* b, Strides b_strides, char trans, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &LU_SOLVE, gpu(stream), transposition(&LU_SOLVE, gpu(stream), trans),
        [
            strided(lu, lu_strides, count, n, n), packed(pivots, count, n),
            strided(b, b_strides, count, n, k), packed(info, count, 1),
        ],
    )


cdef int device_solve(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SOLVE, gpu(stream), 0,
        [
            strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, k),
            packed(info, count, 1),
        ],
    )


cdef int device_inv(
    int64_t count, int64_t n, scalar* a, Strides a_strides, int32_t* info, void* stream
) except -1 nogil:
    return run(&INV, gpu(stream), 0, [strided(a, a_strides, count, n, n), packed(info, count, 1)])


cdef int device_det(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, scalar* result, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &DET, gpu(stream), 0,
        [strided(a, a_strides, count, n, n), packed(result, count, 1), packed(info, count, 1)],
    )


cdef int device_slogdet(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, scalar* sign, real* logabsdet,
    int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SLOGDET, gpu(stream), 0,
        [
            strided(a, a_strides, count, n, n), packed(sign, count, 1), packed(logabsdet, count, 1),
            packed(info, count, 1),
        ],
    )


cdef int device_cholesky(
    int64_t count, int64_t n, scalar* a, Strides a_strides, bint upper, int32_t* info, void* stream
) except -1 nogil:
    return run(
        &CHOLESKY, gpu(stream), side(upper),
        [strided(a, a_strides, count, n, n), packed(info, count, 1)],
    )


cdef int device_cholesky_solve(
    int64_t count, int64_t n, int64_t k, const scalar* factor, Strides factor_strides, scalar* b,
    Strides b_strides, bint upper, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &CHOLESKY_SOLVE, gpu(stream), side(upper),
        [
            strided(factor, factor_strides, count, n, n), strided(b, b_strides, count, n, k),
            packed(info, count, 1),
        ],
    )


cdef int device_solve_positive(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, bint lower, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SOLVE_POSITIVE, gpu(stream), side(not lower),
        [
            strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, k),
            packed(info, count, 1),
        ],
    )


cdef int device_solve_triangular(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, bint lower, char trans, bint unit_diagonal, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SOLVE_TRIANGULAR, gpu(stream), triangle_flags(gpu(stream), lower, trans, unit_diagonal),
        [
            strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, k),
            packed(info, count, 1),
        ],
    )


cdef int device_qr(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, scalar* q,
    Strides q_strides, scalar* r, Strides r_strides, bint complete, int32_t* info, void* stream,
) except -1 nogil:
    cdef int64_t order = m if complete else min(m, n)
    return run(
        &COMPLETE_QR if complete else &QR, gpu(stream), 0,
        [
            strided(a, a_strides, count, m, n), strided(q, q_strides, count, m, order),
            strided(r, r_strides, count, order, n), packed(info, count, 1),
        ],
    )


cdef int device_qr_factor(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, scalar* tau, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &QR_FACTOR, gpu(stream), 0,
        [strided(a, a_strides, count, m, n), packed(tau, count, min(m, n)), packed(info, count, 1)],
    )


cdef int device_qr_factor_pivoted(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, scalar* tau, int32_t* pivots,
    int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &QR_FACTOR_PIVOTED, gpu(stream), 0,
        [
            strided(a, a_strides, count, m, n), packed(tau, count, min(m, n)),
            packed(pivots, count, n), packed(info, count, 1),
        ],
    )


cdef int device_apply_q(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, scalar* b, Strides b_strides, bint adjoint, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &APPLY_Q, gpu(stream), kTranspose if adjoint else 0,
        [
            strided(factors, factors_strides, count, m, n), packed(tau, count, min(m, n)),
            strided(b, b_strides, count, m, k), packed(info, count, 1),
        ],
    )


cdef int device_qr_solve(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, const scalar* b, Strides b_strides, scalar* x, Strides x_strides,
    int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &QR_SOLVE, gpu(stream), 0,
        [
            strided(factors, factors_strides, count, m, n), packed(tau, count, min(m, n)),
            strided(b, b_strides, count, m, k), strided(x, x_strides, count, n, k),
            packed(info, count, 1),
        ],
    )


cdef int device_qr_solve_pivoted(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* factors, Strides factors_strides,
    const scalar* tau, const int32_t* pivots, const scalar* b, Strides b_strides, scalar* x,
    Strides x_strides, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &QR_SOLVE_PIVOTED, gpu(stream), kColumnPivoting,
        [
            strided(factors, factors_strides, count, m, n), packed(tau, count, min(m, n)),
            packed(pivots, count, n), strided(b, b_strides, count, m, k),
            strided(x, x_strides, count, n, k), packed(info, count, 1),
        ],
    )


cdef int device_eigh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, real* w, bint upper, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &EIGH, gpu(stream), side(upper),
        [strided(a, a_strides, count, n, n), packed(w, count, n), packed(info, count, 1)],
    )


cdef int device_eigvalsh(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, real* w, bint upper,
    int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &EIGVALSH, gpu(stream), side(upper),
        [strided(a, a_strides, count, n, n), packed(w, count, n), packed(info, count, 1)],
    )


cdef int device_svd(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, scalar* u,
    Strides u_strides, real* s, scalar* vh, Strides vh_strides, bint full_matrices, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &FULL_SVD if full_matrices else &SVD, gpu(stream), 0,
        [
            strided(a, a_strides, count, m, n),
            strided(u, u_strides, count, m, m if full_matrices else min(m, n)),
            packed(s, count, min(m, n)),
            strided(vh, vh_strides, count, n if full_matrices else min(m, n), n),
            packed(info, count, 1),
        ],
    )


cdef int device_svdvals(
    int64_t count, int64_t m, int64_t n, const scalar* a, Strides a_strides, real* s, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &SVDVALS, gpu(stream), 0,
        [strided(a, a_strides, count, m, n), packed(s, count, min(m, n)), packed(info, count, 1)],
    )


cdef int device_lstsq(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* a, Strides a_strides,
    const scalar* b, Strides b_strides, scalar* x, Strides x_strides, real* residuals,
    int32_t* rank, double rcond, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &LSTSQ, gpu(stream), 0,
        [
            strided(a, a_strides, count, m, n), strided(b, b_strides, count, m, k),
            strided(x, x_strides, count, n, k), packed(residuals, count, k), packed(rank, count, 1),
            packed(info, count, 1),
        ],
        rcond,
    )


cdef int device_matmul(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* a, Strides a_strides,
    const scalar* b, Strides b_strides, scalar* x, Strides x_strides, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &MATMUL, gpu(stream), 0,
        [
            strided(a, a_strides, count, m, n), strided(b, b_strides, count, n, k),
            strided(x, x_strides, count, m, k), packed(info, count, 1),
        ],
    )


cdef int device_generalized_eigh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, const scalar* b, Strides b_strides,
    real* w, bint upper, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &GENERALIZED_EIGH, gpu(stream), side(upper),
        [
            strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, n),
            packed(w, count, n), packed(info, count, 1),
        ],
    )


cdef int device_generalized_eigvalsh(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, const scalar* b,
    Strides b_strides, real* w, bint upper, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &GENERALIZED_EIGVALSH, gpu(stream), side(upper),
        [
            strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, n),
            packed(w, count, n), packed(info, count, 1),
        ],
    )


cdef int device_sqrtmh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double floor, bint upper, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &SQRTMH, gpu(stream), side(upper),
        [strided(a, a_strides, count, n, n), packed(info, count, 1)], floor, 0.5,
    )


cdef int device_logmh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double floor, bint upper, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &LOGMH, gpu(stream), side(upper),
        [strided(a, a_strides, count, n, n), packed(info, count, 1)], floor,
    )


cdef int device_expmh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double floor, bint upper, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &EXPMH, gpu(stream), side(upper),
        [strided(a, a_strides, count, n, n), packed(info, count, 1)], floor,
    )


cdef int device_powmh(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double p, double floor, bint upper,
    int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &POWMH, gpu(stream), side(upper),
        [strided(a, a_strides, count, n, n), packed(info, count, 1)], floor, p,
    )


cdef int device_expm(
    int64_t count, int64_t n, scalar* a, Strides a_strides, int32_t* info, void* stream
) except -1 nogil:
    return run(&EXPM, gpu(stream), 0, [strided(a, a_strides, count, n, n), packed(info, count, 1)])


cdef int device_nearest_rotation(
    int64_t count, int64_t n, real* a, Strides a_strides, int32_t* info, void* stream
) except -1 nogil:
    return run(
        &NEAREST_ROTATION, gpu(stream), 0,
        [strided(a, a_strides, count, n, n), packed(info, count, 1)],
    )


cdef int device_polar(
    int64_t count, int64_t m, int64_t n, scalar* a, Strides a_strides, scalar* p, Strides p_strides,
    bint left, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &LEFT_POLAR if left else &POLAR, gpu(stream), 0,
        [
            strided(a, a_strides, count, m, n),
            strided(p, p_strides, count, m if left else n, m if left else n),
            packed(info, count, 1),
        ],
    )


cdef int device_eigvals(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, complex_scalar* w, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &EIGVALS, gpu(stream), 0,
        [strided(a, a_strides, count, n, n), packed(w, count, n), packed(info, count, 1)],
    )


cdef int device_eig(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, complex_scalar* w,
    complex_scalar* v, Strides v_strides, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &EIG, gpu(stream), 0,
        [
            strided(a, a_strides, count, n, n), packed(w, count, n),
            strided(v, v_strides, count, n, n), packed(info, count, 1),
        ],
    )


cdef int device_schur(
    int64_t count, int64_t n, scalar* a, Strides a_strides, scalar* z, Strides z_strides,
    int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SCHUR, gpu(stream), 0,
        [
            strided(a, a_strides, count, n, n), strided(z, z_strides, count, n, n),
            packed(info, count, 1),
        ],
    )


cdef int device_solve_tridiagonal(
    int64_t count, int64_t n, int64_t k, const scalar* dl, Strides dl_strides, const scalar* d,
    Strides d_strides, const scalar* du, Strides du_strides, scalar* b, Strides b_strides,
    int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SOLVE_TRIDIAGONAL, gpu(stream), 0,
        [
            spaced(d, d_strides, count, n), spaced(dl, dl_strides, count, max(n - 1, 0)),
            spaced(du, du_strides, count, max(n - 1, 0)), strided(b, b_strides, count, n, k),
            packed(info, count, 1),
        ],
    )


cdef int device_solve_banded(
    int64_t count, int64_t m, int64_t n, int64_t k, const scalar* ab, Strides ab_strides, scalar* b,
    Strides b_strides, int64_t lower, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SOLVE_BANDED, gpu(stream), 0,
        [
            strided(ab, ab_strides, count, m, n), strided(b, b_strides, count, n, k),
            packed(info, count, 1),
        ],
        -1, lower,
    )


cdef int device_solve_symmetric(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, bint lower, bint hermitian, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SOLVE_HERMITIAN if hermitian else &SOLVE_SYMMETRIC, gpu(stream), side(not lower),
        [
            strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, k),
            packed(info, count, 1),
        ],
        0,
    )


cdef int device_rcond(
    int64_t count, int64_t n, const scalar* a, Strides a_strides, real* result, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &RCOND, gpu(stream), 0,
        [strided(a, a_strides, count, n, n), packed(result, count, 1), packed(info, count, 1)],
        0,
    )


cdef int device_solve_conditioned(
    int64_t count, int64_t n, int64_t k, const scalar* a, Strides a_strides, scalar* b,
    Strides b_strides, double least, int32_t* info, void* stream,
) except -1 nogil:
    return run(
        &SOLVE_CONDITIONED, gpu(stream), 0,
        [
            strided(a, a_strides, count, n, n), strided(b, b_strides, count, n, k),
            packed(info, count, 1),
        ],
        least,
    )


cdef int device_inv_conditioned(
    int64_t count, int64_t n, scalar* a, Strides a_strides, double least, int32_t* info,
    void* stream,
) except -1 nogil:
    return run(
        &INV_CONDITIONED, gpu(stream), 0,
        [strided(a, a_strides, count, n, n), packed(info, count, 1)],
        least,
    )
