"""The steps of a polar decomposition. A rectangle's follows from that of its R, from A = Q R."""

from batchla._core.call cimport (
    Operand, adjoint, kA, kFormQ, kPositive, kR, kTranspose, kX, steps_of, transposed,
)
from batchla._plans cimport passes
from batchla._plans.product cimport add_best_product
from batchla._plans.recipe cimport accepts, add, add_product, add_report, bare, by_rows, for_pass


cdef Call turned(Call call) noexcept nogil:
    cdef Operand* x = call.operands
    x[kA], x[kX], x[kPositive] = transposed(x[kA]), transposed(x[kX]), transposed(x[kPositive])
    return call


cdef int add_tall(Recipe* recipe, Call call) except -1 nogil:
    """A failure travels from Q and R as NaN."""
    cdef Operand a = call.operands[kA], u = call.operands[kX]
    cdef Operand q = by_rows(recipe, &call, a.rows, a.cols), r = by_rows(recipe, &call, a.cols, a.cols)
    cdef Call factoring = bare(&call, kFormQ, 0)
    x = add(recipe, &factoring)
    x[kA], x[kX], x[kR] = a, q, r
    x = add(recipe, &call)
    x[kA] = x[kX] = r
    return add_best_product(recipe, &call, q, r, u)


cdef int add_wide(Recipe* recipe, const Call* call) except -1 nogil:
    """U is that of the transpose, and P is U^H A. The result may take A's place only after that."""
    cdef Operand a = call.operands[kA], u = by_rows(recipe, call, a.rows, a.cols)
    cdef Operand rough = by_rows(recipe, call, a.cols, a.cols)
    cdef Call tall = turned(call[0]), plain = for_pass(call, 0)
    tall.operands[kX], tall.operands[kPositive] = transposed(u), by_rows(recipe, call, a.rows, a.rows)
    add_tall(recipe, tall)
    add_best_product(recipe, call, adjoint(u), a, rough)
    x = add(recipe, &plain, passes.kHermitianPart)
    x[kA], x[kX] = rough, call.operands[kPositive]
    x = add(recipe, &plain, passes.kStage)
    x[kA], x[kX] = u, call.operands[kX]
    return 0


cdef int plan_polar(Recipe* recipe, const Call* given) except -1 nogil:
    cdef Call call = turned(given[0]) if given.flags & kTranspose else given[0]
    cdef Operand a = call.operands[kA]
    call.flags &= ~kTranspose
    if steps_of(&call) == 0:
        add_product(recipe, &call, transposed(a), a, call.operands[kPositive])  # Of empty sums.
        return add_report(recipe, &call, passes.absent())
    if a.rows == a.cols or accepts(recipe, &call):
        add(recipe, &call)
        return 0
    return add_tall(recipe, call) if a.rows > a.cols else add_wide(recipe, &call)
