"""The steps of a condition estimate where no kernel has them, and of a solve from a triangle."""

from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Operand, distinct, kA, kB, kCholeskyFactor, kCholeskySolve, kComplex64,
    kConditionedSolve, kConjugate, kFactored, kHermitian, kInfo, kInt32, kLuFactor, kLuInvert,
    kLuSolve, kNoPivoting, kPivots, kPrior, kRcond, kTranspose, kTriangular, kValues, kWork, kX,
    packed, reads_b, set_routine, steps_of, without_operands,
)
from batchla._plans cimport passes
from batchla._plans.recipe cimport accepts, add, add_report, bare, by_rows, codes, for_pass, reals


cdef int add_factors(Recipe* recipe, const Call* own, Call* solve) except -1 nogil:
    """Make a solve with them, which lacks only its right-hand sides and solutions."""
    cdef int n = steps_of(own)
    cdef bint is_positive = own.flags & kNoPivoting
    cdef Call factoring = bare(own, <int>kCholeskyFactor if is_positive else <int>kLuFactor, 0)
    solve[0] = bare(own, <int>kCholeskySolve if is_positive else <int>kLuSolve, kFactored)
    cdef Operand* x = factoring.operands
    x[kA], x[kX], x[kInfo] = own.operands[kA], by_rows(recipe, own, n, n), codes(recipe, own)
    if not is_positive:
        x[kPivots] = packed(&recipe.arena, own, n, 1, kInt32)
    add(recipe, &factoring)
    solve.operands[kA], solve.operands[kPivots] = x[kX], x[kPivots]
    solve.operands[kPrior] = x[kInfo]
    return 0


cdef int add_estimate(Recipe* recipe, const Call* own, Call solve, Call verdict) except -1 nogil:
    """`verdict` has where the estimate and its info go."""
    cdef int n = steps_of(own), turn, plain = solve.flags
    cdef int adjoint = kTranspose | (<int>kConjugate if own.dtype >= kComplex64 else 0)
    cdef Operand* x = verdict.operands
    x[kA], x[kValues], x[kPrior] = own.operands[kA], reals(recipe, own, n), solve.operands[kPrior]
    x[kB] = by_rows(recipe, own, n, passes.kProbes)
    x[kWork] = reals(recipe, own, passes.kEstimatorReals)
    solve.operands[kB] = solve.operands[kX] = x[kB]
    add(recipe, &verdict, passes.kSumColumns)
    for turn in range(3):
        add(recipe, &verdict, passes.kStartProbes + turn)
        solve.flags = plain | (adjoint if turn == 1 and solve.routine == kLuSolve else 0)
        add(recipe, &solve)
    add(recipe, &verdict, passes.kJudge)
    return 0


cdef int add_solve(Recipe* recipe, Call call, const Call* factored) except -1 nogil:
    set_routine(&call, factored.routine if reads_b(&call) else <int>kLuInvert, kFactored)
    call.operands[kA], call.operands[kPivots] = factored.operands[kA], factored.operands[kPivots]
    call.operands[kPrior] = factored.operands[kPrior]
    add(recipe, &call)
    return 0


cdef int plan_conditioned(Recipe* recipe, const Call* call) except -1 nogil:
    if steps_of(call) == 0:
        return add_report(recipe, call, passes.absent())
    cdef Call own = call[0] if call.routine == kRcond else distinct(call)
    cdef bint is_shared = steps_of(call) > FIXED_ROUTE_SIZE and own.count < call.count
    if not (is_shared or call.flags & kNoPivoting) and accepts(recipe, call):
        add(recipe, call)
        return 0
    cdef Call factored
    add_factors(recipe, &own, &factored)
    if call.routine == kRcond:
        return add_estimate(recipe, &own, factored, own)
    cdef Call verdict = without_operands(&own)
    verdict.operands[kInfo] = codes(recipe, &own)
    add_estimate(recipe, &own, factored, verdict)
    factored.operands[kPrior] = verdict.operands[kInfo]
    return add_solve(recipe, call[0], &factored)


cdef int plan_symmetric_solve(Recipe* recipe, const Call* given) except -1 nogil:
    cdef int n = steps_of(given)
    if n == 0:
        return add_report(recipe, given, passes.absent())
    cdef Call own = distinct(given), call = given[0], factored
    cdef int reading = kHermitian | given.flags & kConjugate
    cdef Call mirror = for_pass(&own, <int>kTriangular if given.flags & kTranspose else reading)
    mirror.operands[kA] = given.operands[kA]
    mirror.operands[kX] = call.operands[kA] = own.operands[kA] = by_rows(recipe, &own, n, n)
    add(recipe, &mirror, passes.kMirror)
    if given.cutoff > 0 or given.flags & kNoPivoting:
        set_routine(&call, kConditionedSolve, given.flags & kNoPivoting)
        return plan_conditioned(recipe, &call)
    set_routine(&call, kLuSolve, 0)
    if n > FIXED_ROUTE_SIZE and own.count < call.count:
        add_factors(recipe, &own, &factored)
        return add_solve(recipe, call, &factored)
    add(recipe, &call)
    return 0
