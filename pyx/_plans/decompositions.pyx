"""The steps of an eigendecomposition and of an SVD."""

from batchla._core.backend cimport Backend
from batchla._core.call cimport (
    FULL_U_ROWS, adjoint, backwards, ceil_div, columns_of, complex_dtype, conjugated, int64, kA,
    kApplyQ, kB, kBands, kComplete, kConjugate, kEigh, kFactored, kForm, kFormQ, kFormR, kHermitian,
    kInfo, kInt32, kNormBits, kOrthogonalize, kPivots, kPrior, kR, kRepairVectors, kSchur, kTau,
    kTridiagonalEigh, kTridiagonalize, kValues, kVectors, kVh, kX, packed, real_dtype, rows_of,
    set_routine, steps_of, transposed,
)
from batchla._plans cimport passes
from batchla._plans.product cimport add_best_product
from batchla._plans.recipe cimport (
    accepts, add, add_nested, add_report, bare, by_columns, by_rows, codes, for_pass, reals,
)

cdef enum:
    REDUCED_TILE = 32  # kTridiagonalize works in a result that is padded to whole tiles.
    MAX_FOR_ONE_THREAD = 64  # Elements of a matrix that is scaled.
    TALL = 3  # From so many rows for each column on, it is faster to take the SVD of R.

# By dtype, up to where a first basis for Jacobi's iteration costs more than it saves.
cdef int[4] WIDEST_UNTURNED = [128, 72, 72, 64]


cdef int plan_nothing(Recipe* recipe, const Call* call) except -1 nogil:
    """The vectors of an empty matrix are the identity's."""
    cdef Call step = for_pass(call, 0)
    add(recipe, &step, passes.kStage)[kX] = call.operands[kX]
    add(recipe, &step, passes.kStage)[kX] = call.operands[kVh]
    add_report(recipe, call, passes.absent())
    return 0


cdef int add_unstaging(
    Recipe* recipe, const Call* call, Operand source, int slot, Operand info
) except -1 nogil:
    cdef Call step = for_pass(call, 0)
    x = add(recipe, &step, passes.kUnstage)
    x[kA], x[kX], x[kPrior] = source, call.operands[slot], info
    return 0


cdef int add_scaling(Recipe* recipe, Call* step, Operand a, Operand to) except -1 nogil:
    """Copy matrices, read as the step's flags say, at a size near 1. Set the step's kNormBits."""
    step.operands[kNormBits] = codes(recipe, step)
    cdef bint small = <int64>a.rows * a.cols <= MAX_FOR_ONE_THREAD
    if not small:
        add(recipe, step, passes.kReport)[kInfo] = step.operands[kNormBits]
        add(recipe, step, passes.kMeasure)[kA] = a
    x = add(recipe, step, passes.kMeasureAndScale if small else passes.kScaleDown)
    x[kA], x[kX] = a, to
    return 0


cdef int add_polished(Recipe* recipe, const Call* vendor, Operand original) except -1 nogil:
    """The vectors of cuSOLVER's gesvdj drift from orthonormal by more than LAPACK's tests allow."""
    cdef Call rough = vendor[0], whole = vendor[0]
    rough.flags &= ~kComplete
    rough.operands[kVh] = by_rows(recipe, vendor, original.cols, original.cols)
    add(recipe, &rough)
    whole.operands[kA] = original
    return add_vectors(recipe, &whole, rough.operands[kVh])


cdef int add_verified(Recipe* recipe, Call vendor, Call repairing) except -1 nogil:
    """Only its vectors can vouch for a decomposition, so they are made even if nobody asked."""
    cdef Operand a = vendor.operands[kA], original = by_columns(recipe, &vendor, a.rows, a.cols)
    cdef Call copying = for_pass(&vendor, 0)
    x = add(recipe, &copying, passes.kStage)
    x[kA], x[kX] = a, original
    vendor.flags |= kVectors
    if vendor.routine != kEigh and a.rows > FULL_U_ROWS:
        add_polished(recipe, &vendor, original)
    else:
        add(recipe, &vendor)
    add(recipe, &repairing)[kA] = original
    return 0


cdef int plan_staged(Recipe* recipe, const Call* call) except -1 nogil:
    """Give a vendor's routine finite, packed, column-major matrices whose size is near 1."""
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
    cdef Call step = for_pass(call, call.flags)
    cdef Call vendor = bare(call, call.routine, call.flags & ~kConjugate)
    cdef bint complete = call.flags & kComplete or m <= FULL_U_ROWS
    cdef Operand* staged = vendor.operands
    staged[kA], staged[kValues] = by_columns(recipe, call, m, n), reals(recipe, call, n)
    staged[kX], staged[kInfo] = staged[kA], codes(recipe, call)
    if call.routine != kEigh:
        staged[kX] = by_columns(recipe, call, m, m if complete else n)
        staged[kVh] = by_columns(recipe, call, n, n)
    cdef Call repairing = vendor
    set_routine(&repairing, kRepairVectors, vendor.flags)
    info = codes(recipe, call)

    add_scaling(recipe, &step, call.operands[kA], staged[kA])
    if accepts(recipe, &repairing):
        add_verified(recipe, vendor, repairing)
    else:
        add(recipe, &vendor)
    x = add(recipe, &step, passes.kScaleUp)
    x[kA], x[kPrior] = staged[kValues], staged[kInfo]
    x[kValues], x[kInfo] = call.operands[kValues], info
    add_unstaging(recipe, call, staged[kX], kX, info)
    add_unstaging(recipe, call, staged[kVh], kVh, info)
    add_report(recipe, call, info)
    return 0


cdef int plan_whole(Recipe* recipe, const Call* call) except -1 nogil:
    if steps_of(call) == 0:
        return plan_nothing(recipe, call)
    if (<Backend>recipe.backend).needs_staging():
        return plan_staged(recipe, call)
    add(recipe, call)
    return 0


cdef Call merging(const Call* eigh) noexcept nogil:
    cdef Call call = eigh[0]
    set_routine(&call, kTridiagonalEigh, eigh.flags & kVectors)
    return call


cdef int plan_through_tridiagonal(Recipe* recipe, const Call* call) except -1 nogil:
    """The vectors are Q times the tridiagonal matrix's. Q leaves their first row as it is."""
    cdef int n = steps_of(call), whole = ceil_div(n, REDUCED_TILE) * REDUCED_TILE
    cdef Call reducing = bare(call, kTridiagonalize, call.flags & kConjugate), step = merging(call)
    cdef Operand* found = reducing.operands
    found[kA], found[kX] = call.operands[kA], by_columns(recipe, call, whole, whole)
    found[kTau], found[kInfo] = by_rows(recipe, call, n - 1, 1), codes(recipe, call)
    found[kBands] = packed(&recipe.arena, call, n, 2, real_dtype(call.dtype))
    add(recipe, &reducing)
    x = add(recipe, &step)
    x[kA], x[kPrior] = found[kBands], found[kInfo]
    if call.flags & kVectors:
        step = bare(call, kApplyQ, kFactored)
        x = add(recipe, &step)
        x[kA] = columns_of(rows_of(found[kX], 1, n), 0, n - 1)
        x[kTau], x[kPrior] = found[kTau], found[kInfo]
        x[kB] = x[kX] = rows_of(call.operands[kX], 1, n)
    return 0


cdef int plan_eigh(Recipe* recipe, const Call* call) except -1 nogil:
    cdef Call in_parts = merging(call)
    if steps_of(call) > 1 and not accepts(recipe, call) and accepts(recipe, &in_parts):
        return plan_through_tridiagonal(recipe, call)
    return plan_whole(recipe, call)


cdef int plan_hermitian_svd(Recipe* recipe, const Call* call) except -1 nogil:
    cdef int n = steps_of(call)
    cdef Call eigh = call[0]
    set_routine(&eigh, kEigh, call.flags & kVectors)
    eigh.operands[kValues], eigh.operands[kVh] = reals(recipe, call, n), passes.absent()
    if call.flags & kVectors:
        eigh.operands[kX] = by_rows(recipe, call, n, n)
    plan_eigh(recipe, &eigh)
    x = add(recipe, call, passes.kSortBySize)
    x[kA], x[kB] = eigh.operands[kX], eigh.operands[kValues]
    return 0


cdef int add_qr(
    Recipe* recipe, const Call* call, Operand a, Operand q, Operand r, int flags
) except -1 nogil:
    cdef Call step = bare(call, kFormQ if q.cols else kFormR, flags)
    x = add(recipe, &step)
    x[kA], x[kX], x[kR] = a, q, r
    return 0


cdef int add_vectors(Recipe* recipe, const Call* call, Operand square) except -1 nogil:
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
    conjugate_v = by_rows(recipe, call, n, n)
    return add_vectors_in(recipe, call, square, conjugate_v, by_rows(recipe, call, m, n))


cdef int add_vectors_in(
    Recipe* recipe, const Call* call, Operand square, Operand conjugate_v, Operand product
) except -1 nogil:
    """Make U and V^H from a matrix whose rows are multiples of V^H's, and which is overwritten.

    Dividing by S would leave vectors wrong or incomplete wherever a value is tiny. So V is the Q of
    V S, and U the Q of A V. A failure travels through the steps as NaN.
    """
    cdef Operand a = call.operands[kA]
    cdef Operand r = product if call.flags & kComplete else square
    add_qr(recipe, call, transposed(square), conjugate_v, square, 0)
    add_best_product(recipe, call, a, conjugated(conjugate_v), product)
    add_qr(recipe, call, product, call.operands[kX], r, call.flags & kComplete)
    x = add(recipe, call, passes.kApplySigns)
    x[kA], x[kB], x[kX] = transposed(conjugate_v), r, call.operands[kVh]
    return 0


cdef int add_first_basis(
    Recipe* recipe, const Call* call, Operand v, Operand spare
) except -1 nogil:
    """Find a unitary v for which Jacobi's iteration on A v takes few sweeps.

    The eigenvectors of A^H A leave it about two. But they would mix columns of very different
    sizes, and lose the small ones' digits. Those are only sorted, since columns that grow from left
    to right take ten times as many sweeps. Sorting is all that is done where eigh has no kernel.
    """
    cdef int n = v.cols
    cdef Call step = for_pass(call, 0), eigh = bare(call, kEigh, kVectors)
    cdef Operand values = reals(recipe, call, n)
    add_scaling(recipe, &step, call.operands[kA], spare)
    eigh.operands[kA], eigh.operands[kValues] = v, values
    eigh.operands[kX] = transposed(backwards(transposed(v)))
    cdef Call in_parts = merging(&eigh)
    if accepts(recipe, &eigh) or accepts(recipe, &in_parts):
        add_best_product(recipe, call, adjoint(spare), spare, v)
        add_nested(recipe, plan_eigh, &eigh)
    else:
        add(recipe, &step, passes.kStage)[kX] = v
    step.operands[kA], step.operands[kValues], step.operands[kX] = spare, values, v
    step.operands[kPivots] = packed(&recipe.arena, call, n, 1, kInt32)
    add(recipe, &step, passes.kMeasureColumns)
    add(recipe, &step, passes.kOrderColumns)
    add(recipe, &step, passes.kSortIfGraded)
    return 0


cdef int plan_in_parts(Recipe* recipe, const Call* call, Call* jacobi) except -1 nogil:
    """Jacobi's rotations work on R alone, and are not kept. They leave S V^H."""
    cdef Operand a = call.operands[kA], square = by_rows(recipe, call, a.cols, a.cols), basis
    cdef bint turns = a.cols > WIDEST_UNTURNED[call.dtype]
    if turns:
        a, basis = by_rows(recipe, call, a.rows, a.cols), by_rows(recipe, call, a.rows, a.cols)
        add_first_basis(recipe, call, rows_of(basis, 0, a.cols), a)
        add_best_product(recipe, call, call.operands[kA], rows_of(basis, 0, a.cols), a)
    add_qr(recipe, call, a, passes.absent(), square, 0)
    x = add(recipe, jacobi)
    x[kA] = x[kX] = square
    if not call.flags & kVectors:
        return 0
    if not turns:
        return add_vectors(recipe, call, square)
    a = rows_of(a, 0, a.cols)
    add_best_product(recipe, call, square, adjoint(rows_of(basis, 0, a.cols)), a)
    return add_vectors_in(recipe, call, a, square, basis)


cdef int plan_through_r(Recipe* recipe, const Call* call) except -1 nogil:
    """With A = Q R, U is Q times R's."""
    cdef Operand a = call.operands[kA], q = passes.absent()
    cdef Call step = call[0]
    if call.flags & kVectors:
        q = by_rows(recipe, call, a.rows, a.cols)
        step.operands[kX] = by_rows(recipe, call, a.cols, a.cols)
    step.operands[kA] = by_rows(recipe, call, a.cols, a.cols)
    add_qr(recipe, call, a, q, step.operands[kA], 0)
    plan_svd(recipe, &step)
    if not call.flags & kVectors:
        return 0
    return add_best_product(recipe, call, q, step.operands[kX], call.operands[kX])


cdef int plan_svd(Recipe* recipe, const Call* call) except -1 nogil:
    if call.flags & kHermitian:
        return plan_hermitian_svd(recipe, call)
    cdef Call tall = call[0]
    cdef Operand* x = tall.operands
    if x[kA].rows < x[kA].cols:
        x[kA], x[kX], x[kVh] = transposed(x[kA]), transposed(x[kVh]), transposed(x[kX])
    if x[kA].rows == x[kA].cols:
        tall.flags &= ~kComplete
    cdef Call jacobi = tall
    # For a narrow matrix's values alone, Jacobi's iteration takes R as it is.
    cdef bint repeats_qr = not tall.flags & kVectors and x[kA].cols <= WIDEST_UNTURNED[call.dtype]
    set_routine(&jacobi, kOrthogonalize, tall.flags & ~kComplete)
    jacobi.operands[kA].rows = x[kA].cols
    if x[kA].cols and not accepts(recipe, &tall) and accepts(recipe, &jacobi):
        if x[kA].rows // TALL >= x[kA].cols and not (tall.flags & kComplete or repeats_qr):
            return plan_through_r(recipe, &tall)
        return plan_in_parts(recipe, &tall, &jacobi)
    return plan_whole(recipe, &tall)


cdef int plan_complex_schur(Recipe* recipe, const Call* given) except -1 nogil:
    """A real matrix is first copied to where its form will be."""
    if steps_of(given) == 0:
        return add_report(recipe, given, passes.absent())
    cdef Call call = given[0]
    call.routine, call.dtype = kSchur, complex_dtype(given.dtype)
    if call.dtype != given.dtype:
        add(recipe, &call, passes.kConvert)[kX] = call.operands[kForm]
        call.operands[kA] = call.operands[kForm]
    add(recipe, &call)
    return 0
