"""Runs any routine with a back end: by its row's planner, by passes alone, or whole."""

from libcpp.vector cimport vector

from batchla._core.call cimport (
    kApplyQ, kB, kFactor, kFormQ, kInfo, kPivots, kPrior, kRoutineCount, kX, needs_no_backend,
    reads_off, row_of, task_of,
)
from batchla._plans cimport (
    condition, decompositions, functions, passes, polar, product, recipe, spectral,
)
from batchla._plans.recipe cimport Planner

cdef vector[Planner] planners  # By routine.


cdef int run_without_backend(const Call* call) except -1 nogil:
    if task_of(call) == kFactor:
        passes.keep_order(call, call.operands[kPivots])
    elif call.routine == kFormQ or call.routine == kApplyQ:
        # With no reflectors, Q is the identity.
        passes.stage(call, call.operands[kB], call.operands[kX], passes.absent())
    passes.report(call, call.operands[kPrior], call.operands[kInfo], call.failure_flag)
    return passes.read_off(call) if reads_off(call) else 0  # It reports what more it finds.


cdef const char* refusal(const Call* call, Backend backend) except NULL nogil:
    if planners[call.routine]:
        return recipe.refusal(planners[call.routine], call, backend)
    if needs_no_backend(call):
        return ""
    return backend.refusal(call)


cdef int64 scratch(const Call* call, Backend backend) except -1 nogil:
    if planners[call.routine]:
        return recipe.scratch(planners[call.routine], call, backend)
    return 0 if needs_no_backend(call) else backend.scratch(call)


cdef int run(const Call* call, Backend backend) except -1 nogil:
    if planners[call.routine]:
        return recipe.run(planners[call.routine], call, backend)
    return run_without_backend(call) if needs_no_backend(call) else backend.run(call)


cdef dict BY_NAME = {
    b"eigh": <size_t>decompositions.plan_eigh,
    b"svd": <size_t>decompositions.plan_svd,
    b"lstsq": <size_t>spectral.plan_lstsq,
    b"pinv": <size_t>spectral.plan_pinv,
    b"rank": <size_t>spectral.plan_rank,
    b"cond": <size_t>spectral.plan_cond,
    b"sum_cond": <size_t>spectral.plan_sum_cond,
    b"product": <size_t>product.plan_product,
    b"generalized_eigh": <size_t>functions.plan_generalized_eigh,
    b"function": <size_t>functions.plan_function,
    b"derivative": <size_t>functions.plan_derivative,
    b"polar": <size_t>polar.plan_polar,
    b"complex_schur": <size_t>decompositions.plan_complex_schur,
    b"conditioned": <size_t>condition.plan_conditioned,
    b"symmetric_solve": <size_t>condition.plan_symmetric_solve,
}

planners.resize(kRoutineCount)
for _routine in range(<int>kRoutineCount):
    if row_of(_routine).planner:
        planners[_routine] = <Planner><size_t>BY_NAME[row_of(_routine).planner]
