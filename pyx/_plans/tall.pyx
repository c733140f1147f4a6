"""The steps of QR and least squares for very tall matrices, whose bands of rows join the batch.

Each band is replaced by its own R, which is an orthogonal change of its rows. The first rows stay
as they are, and so the shorter matrix has the R and the tau of the whole, with LAPACK's signs. A
band's rows of Q, or of the reflectors, are its own Q times its rows of the shorter matrix's.
"""

from batchla._core.call cimport (
    MAX_RHS, Operand, distinct, int64, kA, kApplyQ, kB, kBatchDims, kColumnPivoting, kComplete,
    kFactored, kFormQ, kFormR, kLstsq, kMatrixRank, kPanel, kPinv, kQrFactor, kR, kShorten, kSvd,
    kTranspose, kX, rows_of, set_routine, size_of, steps_of, transposed,
)
from batchla._plans cimport passes
from batchla._plans.product cimport add_best_product
from batchla._plans.recipe cimport accepts, add, bare, by_rows, for_pass

cdef enum:
    SHORTEST = 2048  # Up to here one team or one block takes a matrix faster.
    SLENDER = 16
    WIDEST = 128
    BAND_ROWS = 256


cdef bint is_very_tall(const Call* call) noexcept nogil:
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
    if call.device < 0 or call.flags & (kFactored | kComplete | kColumnPivoting | kPanel):
        return False
    return m > SHORTEST and 0 < n <= min(m // SLENDER, <int>WIDEST) and call.ndim < kBatchDims


cdef bint goes_in_bands(const Call* call) noexcept nogil:
    """Whether `native` cuts all of a user's call into bands, and so has no long sum."""
    cdef Call tall = call[0]
    if call.routine in (kSvd, kMatrixRank, kPinv) and call.operands[kA].rows < size_of(call):
        tall.operands[kA] = transposed(call.operands[kA])
    if call.routine == kFormQ and call.operands[kX].cols > steps_of(call):
        return False
    if call.routine == kLstsq:
        if call.operands[kB].cols > MAX_RHS or distinct(call).count < call.count:
            return False
    elif call.routine not in (kQrFactor, kFormQ, kFormR, kSvd, kMatrixRank, kPinv):
        return False
    return is_very_tall(&tall)


# The matrix has `top` rows, and then its bands, which are the last dimension of `call`'s batch.
cdef struct Bands:
    Call call
    int top, count, rows


cdef Bands bands_of(const Call* call) noexcept nogil:
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
    cdef Bands bands
    bands.rows = BAND_ROWS if n <= BAND_ROWS // 8 else 2 * BAND_ROWS
    bands.count = (m - n) // bands.rows
    bands.top = m - bands.count * bands.rows
    bands.call = for_pass(call, 0)
    bands.call.extent[call.ndim] = bands.count
    bands.call.ndim, bands.call.count = call.ndim + 1, call.count * bands.count
    return bands


cdef Operand in_bands(const Bands* bands, Operand x, int rows) noexcept nogil:
    """View what follows x's top as bands of so many rows."""
    x = rows_of(x, bands.top, bands.top + rows)
    x.batch_stride[bands.call.ndim - 1] = <int64>rows * x.row_stride
    return x


cdef int add_top(
    Recipe* recipe, const Call* call, const Bands* bands, Operand source, Operand to
) except -1 nogil:
    cdef Call step = for_pass(call, 0)
    x = add(recipe, &step, passes.kStage)
    x[kA], x[kX] = rows_of(source, 0, bands.top), rows_of(to, 0, bands.top)
    return 0


cdef int plan_tall_qr(Recipe* recipe, const Call* call) except -1 nogil:
    """For kQrFactor, kFormQ and kFormR. A band's failure travels as NaN."""
    cdef Bands bands = bands_of(call)
    cdef Operand a = call.operands[kA], q = passes.absent()
    cdef Operand shorter = by_rows(recipe, call, bands.top + bands.count * a.cols, a.cols)
    cdef Call step = bare(&bands.call, kFormR if call.routine == kFormR else kFormQ, 0)
    if call.routine != kFormR:
        q = by_rows(recipe, &bands.call, bands.rows, a.cols)
    x = add(recipe, &step)
    x[kA], x[kX], x[kR] = in_bands(&bands, a, bands.rows), q, in_bands(&bands, shorter, a.cols)
    add_top(recipe, call, &bands, a, shorter)
    x = add(recipe, call)
    x[kA] = shorter
    if call.routine == kFormR:
        return 0
    x[kX] = shorter
    add_top(recipe, call, &bands, shorter, call.operands[kX])
    rows = in_bands(&bands, call.operands[kX], bands.rows)
    return add_best_product(recipe, &bands.call, q, in_bands(&bands, shorter, a.cols), rows)


cdef int give_room_for_sides(Recipe* recipe, Call* applying) except -1 nogil:
    """Give a kApplyQ of least squares its kX. It becomes kShorten, if the back end takes that."""
    cdef Operand b = applying.operands[kB]
    cdef Call shortening = applying[0]
    set_routine(&shortening, kShorten, 0)
    shortening.operands[kX].cols = b.cols
    if accepts(recipe, &shortening):
        applying[0], b.rows = shortening, steps_of(applying) + 1
    applying.operands[kX] = by_rows(recipe, applying, b.rows, b.cols)
    return 0


cdef int add_shortening(Recipe* recipe, Call* lstsq) except -1 nogil:
    """Give a least-squares problem fewer rows, and leave all of its results the same.

    After its R, each band has a row of zeros, whose right-hand sides are its residuals' lengths.
    """
    cdef Bands bands = bands_of(lstsq)
    cdef Operand a = lstsq.operands[kA], b = lstsq.operands[kB]
    cdef int kept = a.cols + 1, rows = bands.top + bands.count * kept
    cdef Operand short_a = by_rows(recipe, lstsq, rows, a.cols)
    cdef Operand short_b = by_rows(recipe, lstsq, rows, b.cols)
    cdef Call step = bare(&bands.call, kApplyQ, kTranspose)
    x = &step.operands[0]
    x[kA], x[kB] = in_bands(&bands, a, bands.rows), in_bands(&bands, b, bands.rows)
    give_room_for_sides(recipe, &step)
    add(recipe, &step)[kR] = rows_of(in_bands(&bands, short_a, kept), 0, a.cols)
    x = add(recipe, &bands.call, passes.kFoldRows)
    x[kA], x[kX] = step.operands[kX], in_bands(&bands, short_b, kept)
    x[kR] = in_bands(&bands, short_a, kept)
    add_top(recipe, lstsq, &bands, a, short_a)
    add_top(recipe, lstsq, &bands, b, short_b)
    lstsq.operands[kA], lstsq.operands[kB] = short_a, short_b
    return 0


cdef bint can_shorten(const Recipe* recipe, const Call* lstsq) except -1 nogil:
    if not is_very_tall(lstsq):
        return False
    cdef Bands bands = bands_of(lstsq)
    cdef Call step = bare(&bands.call, kApplyQ, kTranspose)
    step.operands[kA], step.operands[kX] = lstsq.operands[kA], lstsq.operands[kB]
    step.operands[kA].rows = bands.rows
    return accepts(recipe, &step)
