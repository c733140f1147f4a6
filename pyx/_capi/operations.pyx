"""Each operation's routine, flags and shapes, once for the host and device forms."""

from batchla._capi.request cimport NO_SLOT, Request, add, refuse, start, submit
from batchla._core.call cimport (
    epsilon_of, kA, kApplyQ, kB, kColumnPivoting, kComplete, kConjugate, kDet, kEigh, kFactor,
    kFactored, kFormQ, kHermitian, kHouseholder, kInfo, kInv, kLstsq, kPivots, kPositive, kPrior,
    kRank, kSingular, kSlogdet, kSolve, kSvd, kTau, kTranspose, kTriangular, kUnitDiagonal, kUpper,
    kValues, kVectors, kX, kY, size_of,
)

cdef int STORED_QR = kHouseholder | kFactored


cdef int when(bint condition, int flag) noexcept nogil:
    return flag if condition else 0


cdef int side(bint upper) noexcept nogil:
    return when(upper, kUpper)


cdef const char* pick(bint condition, const char* yes, const char* no) noexcept nogil:
    return yes if condition else no


cdef int transpose(Request* c, char trans) except -1 nogil:
    if trans not in b"NTC":
        refuse(c, "trans must be b'N', b'T' or b'C'.")
    c.call.flags |= when(trans != b"N", kTranspose) | when(trans == b"C", kConjugate)
    return 0


cdef int add_reflectors(Request* c, Stack factors, Stack tau) except -1 nogil:
    if c.call.routine == kSolve and factors.extent[1] < factors.extent[2]:
        refuse(c, "factors must have at least as many rows as columns.")
    c.call.operands[kPrior] = c.call.operands[kInfo]
    add(c, "factors", factors, "mn", kA, NO_SLOT)
    return add(c, "tau", tau, "r", kTau, NO_SLOT)


cdef int set_cutoff(Request* c, double rcond) except -1 nogil:
    cdef double epsilon = epsilon_of(c.call.dtype)
    if rcond != rcond:
        refuse(c, "rcond must not be NaN.")
    c.call.cutoff = epsilon * size_of(&c.call) if rcond < 0 else rcond or epsilon / 2
    return 0


cdef int lu_factor(Place place, Stack a, Stack pivots, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "lu_factor", kFactor, 0, place, a, info)
    add(&c, "a", a, "mn", kA, kX)
    add(&c, "pivots", pivots, "r", NO_SLOT, kPivots)
    return submit(&c)


cdef int lu_solve(
    Place place, Stack lu, Stack pivots, Stack b, char trans, Stack info
) except -1 nogil:
    cdef Request c
    start(&c, "lu_solve", kSolve, kFactored, place, lu, info)
    add(&c, "lu", lu, "nn", kA, NO_SLOT)
    add(&c, "pivots", pivots, "n", kPivots, NO_SLOT)
    add(&c, "b", b, "nk", kB, kX)
    transpose(&c, trans)
    return submit(&c)


cdef int solve(Place place, Stack a, Stack b, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "solve", kSolve, 0, place, a, info)
    add(&c, "a", a, "nn", kA, NO_SLOT)
    add(&c, "b", b, "nk", kB, kX)
    return submit(&c)


cdef int inv(Place place, Stack a, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "inv", kInv, 0, place, a, info)
    add(&c, "a", a, "nn", kA, kX)
    return submit(&c)


cdef int det(Place place, Stack a, Stack result, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "det", kDet, 0, place, a, info)
    add(&c, "a", a, "nn", kA, NO_SLOT)
    add(&c, "result", result, "", NO_SLOT, kX)
    return submit(&c)


cdef int slogdet(Place place, Stack a, Stack sign, Stack logabsdet, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "slogdet", kSlogdet, 0, place, a, info)
    add(&c, "a", a, "nn", kA, NO_SLOT)
    add(&c, "sign", sign, "", NO_SLOT, kX)
    add(&c, "logabsdet", logabsdet, "", NO_SLOT, kY)
    return submit(&c)


cdef int cholesky(Place place, Stack a, bint upper, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "cholesky", kFactor, kPositive | side(upper), place, a, info)
    add(&c, "a", a, "nn", kA, kX)
    return submit(&c)


cdef int cholesky_solve(Place place, Stack factor, Stack b, bint upper, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "cholesky_solve", kSolve, kPositive | kFactored | side(upper), place, factor, info)
    add(&c, "factor", factor, "nn", kA, NO_SLOT)
    add(&c, "b", b, "nk", kB, kX)
    return submit(&c)


cdef int solve_positive(Place place, Stack a, Stack b, bint lower, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "solve_positive", kSolve, kPositive | side(not lower), place, a, info)
    add(&c, "a", a, "nn", kA, NO_SLOT)
    add(&c, "b", b, "nk", kB, kX)
    return submit(&c)


cdef int solve_triangular(
    Place place, Stack a, Stack b, bint lower, char trans, bint unit_diagonal, Stack info
) except -1 nogil:
    cdef Request c
    cdef int flags = kTriangular | kFactored | side(not lower) | when(unit_diagonal, kUnitDiagonal)
    start(&c, "solve_triangular", kSolve, flags, place, a, info)
    add(&c, "a", a, "nn", kA, NO_SLOT)
    add(&c, "b", b, "nk", kB, kX)
    transpose(&c, trans)
    return submit(&c)


cdef int qr(Place place, Stack a, Stack q, Stack r, bint complete, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "qr", kFormQ, kHouseholder, place, a, info)
    add(&c, "a", a, "mn", kA, NO_SLOT)
    add(&c, "q", q, pick(complete, "mm", "mr"), NO_SLOT, kX)
    add(&c, "r", r, pick(complete, "mn", "rn"), NO_SLOT, kY)
    return submit(&c)


cdef int qr_factor(Place place, Stack a, Stack tau, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "qr_factor", kFactor, kHouseholder, place, a, info)
    add(&c, "a", a, "mn", kA, kX)
    add(&c, "tau", tau, "r", NO_SLOT, kTau)
    return submit(&c)


cdef int qr_factor_pivoted(
    Place place, Stack a, Stack tau, Stack pivots, Stack info
) except -1 nogil:
    cdef Request c
    start(&c, "qr_factor_pivoted", kFactor, kHouseholder | kColumnPivoting, place, a, info)
    add(&c, "a", a, "mn", kA, kX)
    add(&c, "tau", tau, "r", NO_SLOT, kTau)
    add(&c, "pivots", pivots, "n", NO_SLOT, kPivots)
    return submit(&c)


cdef int apply_q(
    Place place, Stack factors, Stack tau, Stack b, bint adjoint, Stack info
) except -1 nogil:
    cdef Request c
    cdef int flags = STORED_QR | when(adjoint, kTranspose)
    start(&c, "apply_q", kApplyQ, flags, place, factors, info)
    add_reflectors(&c, factors, tau)
    add(&c, "b", b, "mk", kB, kX)
    return submit(&c)


cdef int qr_solve(
    Place place, Stack factors, Stack tau, Stack b, Stack x, Stack info
) except -1 nogil:
    cdef Request c
    start(&c, "qr_solve", kSolve, STORED_QR, place, factors, info)
    add_reflectors(&c, factors, tau)
    add(&c, "b", b, "mk", kB, NO_SLOT)
    add(&c, "x", x, "nk", NO_SLOT, kX)
    return submit(&c)


cdef int qr_solve_pivoted(
    Place place, Stack factors, Stack tau, Stack pivots, Stack b, Stack x, Stack info
) except -1 nogil:
    cdef Request c
    start(&c, "qr_solve_pivoted", kSolve, STORED_QR | kColumnPivoting, place, factors, info)
    add_reflectors(&c, factors, tau)
    add(&c, "pivots", pivots, "n", kPivots, NO_SLOT)
    add(&c, "b", b, "mk", kB, NO_SLOT)
    add(&c, "x", x, "nk", NO_SLOT, kX)
    return submit(&c)


cdef int eigh(Place place, Stack a, Stack w, bint upper, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "eigh", kEigh, kHermitian | kVectors | side(upper), place, a, info)
    add(&c, "a", a, "nn", kA, kX)
    add(&c, "w", w, "n", NO_SLOT, kValues)
    return submit(&c)


cdef int eigvalsh(Place place, Stack a, Stack w, bint upper, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "eigvalsh", kEigh, kHermitian | side(upper), place, a, info)
    add(&c, "a", a, "nn", kA, NO_SLOT)
    add(&c, "w", w, "n", NO_SLOT, kValues)
    return submit(&c)


cdef int svd(
    Place place, Stack a, Stack u, Stack s, Stack vh, bint full_matrices, Stack info
) except -1 nogil:
    cdef Request c
    start(&c, "svd", kSvd, kSingular | kVectors | when(full_matrices, kComplete), place, a, info)
    add(&c, "a", a, "mn", kA, NO_SLOT)
    add(&c, "u", u, pick(full_matrices, "mm", "mr"), NO_SLOT, kX)
    add(&c, "s", s, "r", NO_SLOT, kValues)
    add(&c, "vh", vh, pick(full_matrices, "nn", "rn"), NO_SLOT, kY)
    return submit(&c)


cdef int svdvals(Place place, Stack a, Stack s, Stack info) except -1 nogil:
    cdef Request c
    start(&c, "svdvals", kSvd, kSingular, place, a, info)
    add(&c, "a", a, "mn", kA, NO_SLOT)
    add(&c, "s", s, "r", NO_SLOT, kValues)
    return submit(&c)


cdef int lstsq(
    Place place, Stack a, Stack b, Stack x, Stack residuals, Stack rank, double rcond, Stack info
) except -1 nogil:
    cdef Request c
    start(&c, "lstsq", kLstsq, kSingular, place, a, info)
    add(&c, "a", a, "mn", kA, NO_SLOT)
    add(&c, "b", b, "mk", kB, NO_SLOT)
    add(&c, "x", x, "nk", NO_SLOT, kX)
    add(&c, "residuals", residuals, "k", NO_SLOT, kY)
    add(&c, "rank", rank, "", NO_SLOT, kRank)
    set_cutoff(&c, rcond)
    return submit(&c)
