"""The steps of a polar decomposition or a nearest rotation, where no kernel has all of it.

A rectangle's factors follow from those of its R, from A = Q R. Where a back end has no
iteration, or refuses a large square, they come from an SVD. A failure travels as NaN.
"""

from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Operand, adjoint, kA, kFormQ, kLogarithm, kPolar, kPositive, kR, kSlogdet,
    kSvd, kTranspose, kValues, kVectors, kVh, kX, rows_of, set_routine, steps_of, transposed,
)
from batchla._plans cimport passes
from batchla._plans.decompositions cimport plan_svd
from batchla._plans.product cimport add_best_product
from batchla._plans.recipe cimport (
    accepts, add, add_product, add_report, bare, by_rows, for_pass, reals,
)


cdef Call turned(Call call) noexcept nogil:
    cdef Operand* x = call.operands
    x[kA], x[kX], x[kPositive] = transposed(x[kA]), transposed(x[kX]), transposed(x[kPositive])
    return call


cdef int add_tall(Recipe* recipe, Call call) except -1 nogil:
    cdef Operand a = call.operands[kA], q = by_rows(recipe, &call, a.rows, a.cols)
    cdef Operand r = by_rows(recipe, &call, a.cols, a.cols)
    cdef Call factoring = bare(&call, kFormQ, 0)
    x = add(recipe, &factoring)
    x[kA], x[kX], x[kR] = a, q, r
    x = add(recipe, &call)
    x[kA] = x[kX] = r
    return add_best_product(recipe, &call, q, r, call.operands[kX])


cdef int add_factors(Recipe* recipe, const Call* call, Operand u) except -1 nogil:
    """P is U^H A. Only after that may U take A's place."""
    cdef Operand rough = by_rows(recipe, call, u.cols, u.cols)
    cdef Call plain = for_pass(call, 0)
    add_best_product(recipe, call, adjoint(u), call.operands[kA], rough)
    x = add(recipe, &plain, passes.kHermitianPart)
    x[kA], x[kX] = rough, call.operands[kPositive]
    x = add(recipe, &plain, passes.kStage)
    x[kA], x[kX] = u, call.operands[kX]
    return 0


cdef int add_wide(Recipe* recipe, const Call* call) except -1 nogil:
    cdef Operand a = call.operands[kA], u = by_rows(recipe, call, a.rows, a.cols)
    cdef Call tall = turned(call[0])
    tall.operands[kX] = transposed(u)
    tall.operands[kPositive] = by_rows(recipe, call, a.rows, a.rows)
    add_tall(recipe, tall)
    return add_factors(recipe, call, u)


cdef int add_from_svd(Recipe* recipe, const Call* call) except -1 nogil:
    """U is W V^H. For a rotation, the last row of V^H then takes the sign of that determinant."""
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols, steps = steps_of(call)
    cdef Operand w = by_rows(recipe, call, m, steps), vh = by_rows(recipe, call, steps, n)
    cdef Operand u = by_rows(recipe, call, m, n), sign = reals(recipe, call, 1)
    cdef Call step = call[0]
    set_routine(&step, kSvd, kVectors)
    step.operands[kX], step.operands[kVh] = w, vh
    step.operands[kValues] = reals(recipe, call, steps)
    plan_svd(recipe, &step)
    add_best_product(recipe, call, w, vh, u)
    if call.routine == kPolar:
        return add_factors(recipe, call, u)
    step = bare(call, kSlogdet, 0)
    x = add(recipe, &step)
    x[kA], x[kX], x[kLogarithm] = u, sign, reals(recipe, call, 1)
    step = for_pass(call, 0)
    x = add(recipe, &step, passes.kScaleRows)
    x[kA] = x[kX] = rows_of(vh, n - 1, n)
    x[kValues] = sign
    return add_best_product(recipe, call, w, vh, call.operands[kX])


cdef int plan_polar(Recipe* recipe, const Call* given) except -1 nogil:
    cdef Call call = turned(given[0]) if given.flags & kTranspose else given[0]
    call.flags &= ~kTranspose
    cdef Operand a = call.operands[kA]
    cdef Call square = call
    square.operands[kA].rows = square.operands[kA].cols = steps_of(&call)
    if steps_of(&call) == 0:
        add_product(recipe, &call, transposed(a), a, call.operands[kPositive])  # Of empty sums.
        return add_report(recipe, &call, passes.absent())
    if steps_of(&call) > FIXED_ROUTE_SIZE and not accepts(recipe, &square):
        return add_from_svd(recipe, &call)
    if a.rows == a.cols or accepts(recipe, &call):
        add(recipe, &call)
        return 0
    return add_tall(recipe, call) if a.rows > a.cols else add_wide(recipe, &call)
