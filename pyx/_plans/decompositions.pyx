"""The steps of an eigendecomposition and of an SVD."""

from batchla._core.backend cimport Backend
from batchla._core.call cimport (
    FULL_U_ROWS, Operand, conjugated, kA, kB, kComplete, kConjugate, kEigh, kFormQ, kFormR,
    kHermitian, kInfo, kNormBits, kOrthogonalize, kPrior, kR, kValues, kVectors, kVh, kX,
    set_routine, steps_of, transposed,
)
from batchla._plans cimport passes
from batchla._plans.recipe cimport (
    accepts, add, add_product, add_report, bare, by_columns, by_rows, codes, for_pass, reals,
)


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
    size, info = codes(recipe, call), codes(recipe, call)

    add(recipe, &step, passes.kReport)[kInfo] = size
    step.operands[kA], step.operands[kNormBits] = call.operands[kA], size
    add(recipe, &step, passes.kMeasure)
    add(recipe, &step, passes.kScaleDown)[kX] = staged[kA]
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


cdef int plan_eigh(Recipe* recipe, const Call* call) except -1 nogil:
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
    """Make U and V^H from a matrix whose rows are multiples of V^H's, and which is overwritten.

    Dividing by S would leave vectors wrong or incomplete wherever a value is tiny. So V is the Q of
    V S, and U the Q of A V. A failure travels through the steps as NaN.
    """
    cdef Operand a = call.operands[kA]
    cdef Operand conjugate_v = by_rows(recipe, call, a.cols, a.cols)
    cdef Operand product = by_rows(recipe, call, a.rows, a.cols)
    cdef Operand r = product if call.flags & kComplete else square
    add_qr(recipe, call, transposed(square), conjugate_v, square, 0)
    add_product(recipe, call, a, conjugated(conjugate_v), product)
    add_qr(recipe, call, product, call.operands[kX], r, call.flags & kComplete)
    x = add(recipe, call, passes.kApplySigns)
    x[kA], x[kB], x[kX] = transposed(conjugate_v), r, call.operands[kVh]
    return 0


cdef int plan_in_parts(Recipe* recipe, const Call* call, Call* jacobi) except -1 nogil:
    """Jacobi's rotations work on R alone, and are not kept. They leave S V^H."""
    cdef Operand a = call.operands[kA], square = by_rows(recipe, call, a.cols, a.cols)
    add_qr(recipe, call, a, passes.absent(), square, 0)
    x = add(recipe, jacobi)
    x[kA] = x[kX] = square
    return add_vectors(recipe, call, square) if call.flags & kVectors else 0


cdef int plan_polished(Recipe* recipe, const Call* call) except -1 nogil:
    """The vectors of cuSOLVER's gesvdj drift from orthonormal by more than LAPACK's tests allow."""
    cdef Call rough = call[0]
    cdef int n = steps_of(call)
    rough.flags &= ~kComplete
    rough.operands[kX], rough.operands[kVh] = passes.absent(), by_rows(recipe, call, n, n)
    plan_staged(recipe, &rough)
    return add_vectors(recipe, call, rough.operands[kVh])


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
    set_routine(&jacobi, kOrthogonalize, tall.flags & ~kComplete)
    jacobi.operands[kA].rows = x[kA].cols
    if x[kA].cols and not accepts(recipe, &tall) and accepts(recipe, &jacobi):
        return plan_in_parts(recipe, &tall, &jacobi)
    if x[kA].cols and x[kA].rows > FULL_U_ROWS and tall.flags & kVectors and tall.device >= 0:
        if (<Backend>recipe.backend).needs_staging():
            return plan_polished(recipe, &tall)
    return plan_whole(recipe, &tall)
