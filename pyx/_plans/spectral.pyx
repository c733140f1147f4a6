"""The steps of the routines that are made from singular values."""

from batchla._core.backend cimport Backend
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, MAX_RHS, Operand, adjoint, distinct, epsilon_of, kA, kAbsolute, kApplyQ,
    kAtol, kAtolAlone, kB, kC, kCutoff, kFactored, kHermitian, kInfo, kInverse, kLuInvert,
    kNormBits, kPrior, kQrFactor, kR, kScaledQr, kSharedSolve, kSpectrum, kSvd, kTau, kTinyValues,
    kTranspose, kTriangularInvert, kTriangularSolve, kTruncatedSolve, kUpper, kValues, kVectors,
    kVh, kX, rows_of, set_routine, size_of, steps_of, transposed,
)
from batchla._plans cimport passes
from batchla._plans.decompositions cimport add_scaling, plan_svd
from batchla._plans.product cimport add_best_product
from batchla._plans.recipe cimport (
    accepts, add, add_nested, add_product, add_report, bare, by_columns, by_rows, codes, for_pass,
    reals,
)
from batchla._plans.tall cimport add_shortening, can_shorten, give_room_for_sides

cdef enum:
    MANY_SHARERS = 1024  # With so many entries for each matrix, an SVD beats a QR for each entry.


cdef int add_scaled_copy(Recipe* recipe, Call* call) except -1 nogil:
    """Give the call a kA whose norm and whose inverse's are in range, and its kNormBits."""
    cdef Call own = distinct(call)
    cdef Call scaling = for_pass(&own, call.flags & kHermitian)
    cdef Operand a = call.operands[kA], scaled = by_rows(recipe, &own, a.rows, a.cols)
    add_scaling(recipe, &scaling, a, scaled)
    call.operands[kA], call.operands[kNormBits] = scaled, scaling.operands[kNormBits]
    return 0


cdef int add_svd(
    Recipe* recipe, Call* call, int flags, Operand* u, Operand* vh, bint u_by_rows=False
) except -1 nogil:
    """Decompose a scaled copy of each distinct matrix, and give the call its kValues and kPrior."""
    add_scaled_copy(recipe, call)
    cdef Call own = distinct(call)
    cdef Call svd = bare(&own, kSvd, call.flags & kHermitian | flags)
    cdef bint may_keep_any = call.operands[kCutoff].data or call.flags & kAtolAlone
    if flags & kVectors and (<Backend>recipe.backend).needs_staging():
        if may_keep_any or call.cutoff < epsilon_of(call.dtype):
            svd.flags |= kTinyValues
    cdef Operand a = call.operands[kA]
    cdef Operand* x = svd.operands
    x[kA], x[kValues], x[kInfo] = a, reals(recipe, &own, steps_of(call)), codes(recipe, &own)
    if flags & kVectors:
        if u_by_rows:
            u[0] = x[kX] = by_rows(recipe, &own, a.rows, steps_of(call))
        else:
            u[0] = x[kX] = by_columns(recipe, &own, a.rows, steps_of(call))
        vh[0] = x[kVh] = by_rows(recipe, &own, steps_of(call), a.cols)
    call.operands[kValues], call.operands[kPrior] = x[kValues], x[kInfo]
    return plan_svd(recipe, &svd)


cdef int plan_pinv_by_svd(Recipe* recipe, const Call* call) except -1 nogil:
    cdef Operand u, vh, divided
    cdef bint has_tolerances = call.operands[kCutoff].data or call.operands[kAtol].data
    cdef Call own = call[0] if has_tolerances else distinct(call)
    add_svd(recipe, &own, kVectors, &u, &vh)
    divided = vh if distinct(&own).count == own.count else by_rows(recipe, &own, vh.rows, vh.cols)
    x = add(recipe, &own, passes.kDivideRows)
    x[kA], x[kX] = vh, divided
    add_best_product(recipe, call, adjoint(divided), adjoint(u), call.operands[kX])
    return add_report(recipe, call, own.operands[kPrior])


cdef int plan_pinv_through_r(Recipe* recipe, const Call* call, Call qr) except -1 nogil:
    cdef Operand a = call.operands[kA]
    cdef Operand q = by_rows(recipe, call, a.rows, a.cols)
    cdef Call step = call[0]
    qr.operands[kX] = q
    qr.operands[kR] = step.operands[kA] = by_rows(recipe, call, a.cols, a.cols)
    step.operands[kX] = by_columns(recipe, call, a.cols, a.cols)
    add(recipe, &qr)
    plan_pinv(recipe, &step)
    return add_best_product(recipe, call, step.operands[kX], adjoint(q), call.operands[kX])


cdef int plan_pinv(Recipe* recipe, const Call* call) except -1 nogil:
    cdef bint is_shared = distinct(call).count < call.count
    if steps_of(call) == 0 or is_shared and size_of(call) > FIXED_ROUTE_SIZE:
        return plan_pinv_by_svd(recipe, call)
    cdef Call tall = call[0], qr = bare(call, kScaledQr, 0)
    cdef Operand* x = tall.operands
    if x[kA].rows < x[kA].cols:
        x[kA], x[kX] = transposed(x[kA]), transposed(x[kX])
    if accepts(recipe, &tall):
        add(recipe, &tall)[kX] = transposed(x[kX])
        return 0
    qr.operands[kA] = x[kA]
    cdef bint is_relative = not (call.flags & kAbsolute or x[kAtol].data or call.parameter > 0)
    if is_relative and accepts(recipe, &qr):
        return plan_pinv_through_r(recipe, &tall, qr)
    return plan_pinv_by_svd(recipe, call)


cdef int plan_from_values(Recipe* recipe, Call call, int which) except -1 nogil:
    add_svd(recipe, &call, 0, NULL, NULL)
    add(recipe, &call, which)
    add_report(recipe, &call, call.operands[kPrior])
    return 0


cdef int plan_rank(Recipe* recipe, const Call* call) except -1 nogil:
    return plan_from_values(recipe, call[0], passes.kCountValues)


cdef int plan_cond(Recipe* recipe, const Call* call) except -1 nogil:
    return plan_from_values(recipe, call[0], passes.kValueRatio)


cdef int plan_sum_cond(Recipe* recipe, const Call* call) except -1 nogil:
    cdef Call own = distinct(call)
    cdef Call inverting = bare(&own, kLuInvert, 0)
    add_scaled_copy(recipe, &own)
    cdef Operand a = own.operands[kA]
    if call.flags & kTranspose:
        a = transposed(a)
    cdef Operand* inverse = inverting.operands
    inverse[kA], inverse[kX] = a, by_rows(recipe, &own, a.rows, a.cols)
    inverse[kInfo] = codes(recipe, &own)
    add(recipe, &inverting)
    x = add(recipe, call, passes.kNormProduct)
    x[kA], x[kB], x[kPrior] = a, inverse[kX], inverse[kInfo]
    return 0


cdef int add_values(Recipe* recipe, const Call* call, const Call* scaled) except -1 nogil:
    """Write the call's singular values from those that `add_svd` gave to `scaled`."""
    cdef Call step = for_pass(call, 0)
    x = add(recipe, &step, passes.kScaleUp)
    x[kA], x[kValues] = scaled.operands[kValues], call.operands[kValues]
    x[kNormBits], x[kPrior] = scaled.operands[kNormBits], scaled.operands[kPrior]
    return 0


cdef int plan_lstsq_by_svd(Recipe* recipe, const Call* given) except -1 nogil:
    cdef Call call = given[0]
    cdef Operand u, vh, b = call.operands[kB]
    cdef Operand c = by_rows(recipe, &call, steps_of(&call), b.cols)
    call.operands[kAtol] = passes.absent()  # kTruncatedSolve has R's inverse in this slot.
    add_svd(recipe, &call, kVectors, &u, &vh)
    add_product(recipe, &call, adjoint(u), b, c)
    x = add(recipe, &call, passes.kSumResiduals)
    x[kA], x[kX] = u, c
    x = add(recipe, &call, passes.kDivideRows)
    x[kA] = x[kX] = c
    add_product(recipe, &call, adjoint(vh), c, call.operands[kX])
    add(recipe, &call, passes.kCountValues)
    if given.flags & kSpectrum:
        add_values(recipe, given, &call)
    add_report(recipe, &call, call.operands[kPrior])
    return 0


cdef int plan_solving_in_parts(Recipe* recipe, const Call* given) except -1 nogil:
    """First do the parts of kTruncatedSolve that a back end's other routines serve better."""
    cdef Call solving = given[0]
    cdef Operand r = solving.operands[kA]
    cdef Call step = bare(&solving, kTriangularSolve, kUpper)
    step.operands[kA] = r
    x = add(recipe, &step)
    x[kB], x[kX] = rows_of(solving.operands[kB], 0, r.rows), solving.operands[kX]
    step = distinct(&step)
    step.routine = kTriangularInvert
    solving.operands[kInverse] = by_rows(recipe, &step, r.rows, r.rows)
    if given.device >= 0:  # The host inverts only those whose rank is in doubt.
        add(recipe, &step)[kX] = solving.operands[kInverse]
    if solving.flags & kSpectrum and (<Backend>recipe.backend).needs_staging():
        add_svd(recipe, &step, 0, NULL, NULL)
        add_values(recipe, &solving, &step)
    add(recipe, &solving)
    return 0


cdef int plan_lstsq_by_qr(Recipe* recipe, const Call* call, Call* solving) except -1 nogil:
    cdef Operand a = call.operands[kA], b = call.operands[kB]
    cdef Call applying = bare(call, kApplyQ, kTranspose)
    cdef Call factoring = bare(call, kQrFactor, 0)
    # batchla's own kernels want an R for each batch entry.
    cdef Call own = distinct(call) if (<Backend>recipe.backend).needs_staging() else call[0]
    cdef Operand* x = applying.operands
    x[kA], x[kB] = a, b
    give_room_for_sides(recipe, &applying)
    if accepts(recipe, &applying):
        solving.operands[kA] = x[kR] = by_rows(recipe, &own, a.cols, a.cols)
    else:
        factors = add(recipe, &factoring)
        factors[kA], factors[kX] = a, by_columns(recipe, call, a.rows, a.cols)
        factors[kTau], factors[kInfo] = by_rows(recipe, call, a.cols, 1), codes(recipe, call)
        applying.flags |= kFactored
        x[kA], x[kTau], x[kPrior] = factors[kX], factors[kTau], factors[kInfo]
        solving.operands[kA] = factors[kX]
        solving.operands[kA].rows = a.cols
    solving.operands[kB] = x[kX]
    add(recipe, &applying)
    if solving.flags & kFactored:
        return add_nested(recipe, plan_solving_in_parts, solving)
    add(recipe, solving)
    return 0


cdef Call shared_solve(const Call* lstsq) noexcept nogil:
    cdef Call call = lstsq[0]
    set_routine(&call, kSharedSolve, 0)
    call.operands[kA].cols = steps_of(lstsq)
    return call


cdef int plan_shared_lstsq(Recipe* recipe, const Call* given) except -1 nogil:
    cdef Call call = given[0], solving = shared_solve(given)
    cdef Operand u, vh
    add_svd(recipe, &call, kVectors, &u, &vh, True)
    x = add(recipe, &solving)
    x[kA], x[kC], x[kValues] = u, vh, call.operands[kValues]
    x[kPrior], x[kNormBits] = call.operands[kPrior], call.operands[kNormBits]
    return add_values(recipe, given, &call) if given.flags & kSpectrum else 0


cdef int plan_lstsq(Recipe* recipe, const Call* call) except -1 nogil:
    cdef Operand a = call.operands[kA]
    cdef Call solving = shared_solve(call)
    cdef bint is_shared = distinct(call).count < call.count
    if steps_of(call) and call.count >= MANY_SHARERS * distinct(call).count:
        if accepts(recipe, &solving):
            return plan_shared_lstsq(recipe, call)
    if accepts(recipe, call):
        add(recipe, call)
        return 0
    solving = call[0]
    if not is_shared and 0 < call.operands[kB].cols <= MAX_RHS and can_shorten(recipe, call):
        add_shortening(recipe, &solving)
        return plan_lstsq(recipe, &solving)
    set_routine(&solving, kTruncatedSolve, call.flags & kSpectrum)
    solving.operands[kA].rows = a.cols
    if a.cols and not accepts(recipe, &solving):
        solving.flags |= kFactored
    if (
        0 < a.cols <= a.rows
        and 0 < call.operands[kB].cols <= MAX_RHS
        and (size_of(call) <= FIXED_ROUTE_SIZE or not is_shared)
        and accepts(recipe, &solving)
    ):
        return plan_lstsq_by_qr(recipe, call, &solving)
    return plan_lstsq_by_svd(recipe, call)
