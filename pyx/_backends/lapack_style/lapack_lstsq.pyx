"""The `lapack` back end's kTruncatedSolve, with an SVD of each R whose full rank is in doubt."""

from batchla._plans cimport recipe
from batchla._plans.spectral cimport plan_lstsq_by_svd
from batchla._core.call cimport (
    distinct, kA, kB, kFactored, kInverse, kLstsq, kTriangularInvert, kUpper, kX, narrow, varies,
)


cdef extern from "batchla/cpu/full_rank.hpp" namespace "batchla::cpu" nogil:
    bint is_of_full_rank(const Call& call, bint has_inverse)
    void finish_solutions(const Call& call, bint full_rank)


cdef Call sharers_of(const Call* call, int64 index) noexcept nogil:
    """The part of the batch that has one of the distinct matrices."""
    cdef Call part = call[0]
    cdef int dim
    for dim in reversed(range(call.ndim)):
        if varies(call, dim):
            narrow(&part, dim, index % call.extent[dim], 1)
            index //= call.extent[dim]
    return part


cdef Call square_problem(Call call) noexcept nogil:
    call.routine = kLstsq
    call.flags &= ~kFactored
    call.operands[kB].rows = call.operands[kA].rows
    return call


cdef Call inversion(const Call* sharers) noexcept nogil:
    cdef Call own = distinct(sharers)
    cdef Call call = recipe.bare(&own, kTriangularInvert, kUpper)
    call.operands[kA], call.operands[kX] = own.operands[kA], own.operands[kInverse]
    return call


cdef int64 truncation_scratch(const Call* call, Backend backend) except -1 nogil:
    cdef Call problem = square_problem(sharers_of(call, 0)), inverting = inversion(&problem)
    return max(recipe.scratch(plan_lstsq_by_svd, &problem, backend), backend.scratch(&inverting))


cdef int truncate(const Call* call, Backend backend) except -1 nogil:
    cdef Call part, problem
    cdef int64 index
    for index in range(distinct(call).count):
        part = sharers_of(call, index)
        full_rank = is_of_full_rank(part, False)
        if not full_rank:
            problem = inversion(&part)
            backend.run(&problem)
            full_rank = is_of_full_rank(part, True)
        if not full_rank:
            problem = square_problem(part)
            recipe.run(plan_lstsq_by_svd, &problem, backend)
        finish_solutions(part, full_rank)
    return 0
