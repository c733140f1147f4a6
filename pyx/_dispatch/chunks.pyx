"""Runs a call on a back end, in chunks that keep scratch memory within its limit."""

from cpython.exc cimport PyErr_CheckSignals
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Arena, ceil_div, distinct, family_of, kA, kB, kCholeskyFamily, kComplete,
    kComplex64, kConjugate, kFactor, kFactored, kFormQ, kGeneralizedEigh, kHermitian, kInfo, kInt32,
    kLuFamily, kPivots, kPrior, kTranspose, kTriangular, kUpper, kX, narrow, packed, routine_for,
    set_routine, size_of, steps_of, task_of, transposed, varies, without_operands,
)
from batchla._dispatch.conversion cimport conversion_bytes, run_converted
from batchla._plans cimport planners
from batchla._runtime.driver cimport enter, leave
from batchla._runtime.memory cimport give_scratch, take_scratch

import operator

cdef int64 scratch_limit = 1 << 30
# On the host a chunk should stay in cache. The GPU vendors' routines count bytes in 32 bits.
cdef int64 HOST_CHUNK = 1 << 19
cdef int64 LARGEST_CHUNK = (1 << 31) - 1
cdef int64 SIGNAL_NANOSECONDS = 50_000_000  # Looking takes the GIL, which may mean a wait.


def set_scratch_limit(nbytes):
    """Set the most scratch memory that one call may use, and return the previous limit.

    The limit starts at 1 GiB. Larger batches run in chunks. Where one matrix needs more than the
    limit, a call uses a little over that matrix's need.

    Parameters
    ----------
    nbytes : int
        The limit in bytes, for the host and for each GPU.
    """
    global scratch_limit
    if operator.index(nbytes) <= 0:
        raise ValueError(f"nbytes must be positive, not {nbytes}.")
    previous = scratch_limit
    scratch_limit = nbytes
    return previous


cdef int heed_signals(Caller* caller) except -1 nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    cdef int64 now = time.tv_sec * 1_000_000_000LL + time.tv_nsec
    if caller.last_look and now - caller.last_look < SIGNAL_NANOSECONDS:
        return 0
    caller.last_look = now
    with gil:
        return PyErr_CheckSignals()


cdef bint factors_first(const Call* call, Backend backend) except -1 nogil:
    """So that a large matrix is factored once, or on another back end than its solve."""
    if size_of(call) <= FIXED_ROUTE_SIZE or family_of(call) not in (kLuFamily, kCholeskyFamily):
        return False
    if task_of(call) == kFactor or call.flags & kFactored:
        return False
    return distinct(call).count < call.count or backend.routes_each_step()


cdef Call factoring(const Call* call, Arena* arena) noexcept nogil:
    """Return the call that factors each distinct matrix into scratch memory."""
    cdef Call own = distinct(call)
    cdef int n = size_of(call)
    own = without_operands(&own)
    set_routine(&own, routine_for(family_of(call), kFactor), call.flags & ~kConjugate)
    own.operands[kA] = call.operands[kA]
    own.operands[kX] = packed(arena, &own, n, n, call.dtype)
    if family_of(call) == kLuFamily:
        own.operands[kPivots] = packed(arena, &own, n, 1, kInt32)
    own.operands[kInfo] = packed(arena, &own, 1, 1, kInt32)
    return own


cdef int64 factor_bytes(const Call* call) noexcept nogil:
    cdef Arena arena = Arena(NULL, 0)
    factoring(call, &arena)
    return arena.used


cdef int factor_once(Call call, Backend backend, int64 limit, Caller* caller) except -1 nogil:
    cdef Arena arena = Arena(take_scratch(&call, factor_bytes(&call)), 0)
    cdef Call first = factoring(&call, &arena)
    call.flags |= kFactored
    call.operands[kA] = first.operands[kX]
    call.operands[kPivots] = first.operands[kPivots]
    call.operands[kPrior] = first.operands[kInfo]
    try:
        run_within(&first, backend, limit - arena.used, caller)
        return run_within(&call, backend, limit - arena.used, caller)
    finally:
        give_scratch(&call, arena.start)


cdef struct Plan:
    bint factor_once
    int64 limit, budget
    Caller* caller


cdef int64 need(const Call* call, Backend backend, const Plan* plan) except -1 nogil:
    if plan.factor_once:
        return 2 * factor_bytes(call)  # As much again for the calls that make and use them.
    return conversion_bytes(call[0]) + planners.scratch(call, backend)


cdef int dim_to_split(const Call* call) noexcept nogil:
    """Prefer a dimension whose halves share no matrix."""
    cdef int dim, longest = 0
    for dim in range(call.ndim):
        if varies(call, dim):
            return dim
        if call.extent[dim] > call.extent[longest]:
            longest = dim
    return longest


cdef int run_in_chunks(const Call* call, Backend backend, const Plan* plan) except -1 nogil:
    cdef int64 most = backend.max_matrices()
    cdef int64 parts = ceil_div(distinct(call).count, most) if most else 1
    if call.count > 1 and parts == 1:
        # The budget is 0 where factors have taken the whole limit and the rest needs nothing.
        parts = ceil_div(need(call, backend, plan), max(plan.budget, 1))
    if parts <= 1:
        if plan.factor_once:
            return factor_once(call[0], backend, plan.limit, plan.caller)
        run_converted(call, backend)
        return heed_signals(plan.caller) if plan.caller.heeds_signals else 0
    cdef Call first = call[0], second = call[0]
    cdef int dim = dim_to_split(call)
    # Even chunks, as few as fit: cuSOLVER's eigensolver spends milliseconds on each.
    parts = min(parts, call.extent[dim])
    cdef int64 half = call.extent[dim] * (parts // 2) // parts
    narrow(&first, dim, 0, half)
    narrow(&second, dim, half, call.extent[dim] - half)
    run_in_chunks(&first, backend, plan)
    return run_in_chunks(&second, backend, plan)


cdef int64 need_of_one(Call call, Backend backend, const Plan* plan) except -1 nogil:
    cdef int dim
    for dim in range(call.ndim):
        narrow(&call, dim, 0, 1)
    return need(&call, backend, plan)


cdef int run_within(const Call* call, Backend backend, int64 limit, Caller* caller) except -1 nogil:
    cdef Plan plan = Plan(factors_first(call, backend), limit, min(limit, LARGEST_CHUNK), caller)
    # A budget near one matrix's need would copy a broadcast matrix again for every entry.
    cdef int64 one = need_of_one(call[0], backend, &plan)
    if call.device < 0:
        plan.budget = min(plan.budget, max(HOST_CHUNK, 4 * one))
    if one > plan.budget:
        plan.budget = one + one // 8
    return run_in_chunks(call, backend, &plan)


cdef Call simplest_form(Call call) noexcept nogil:
    """Turn options into strides where that can be done, so that back ends have fewer cases."""
    if call.flags & kTriangular and call.flags & kTranspose:
        call.operands[kA] = transposed(call.operands[kA])
        call.flags ^= kTranspose | kUpper
    if call.flags & kHermitian and call.flags & kUpper:
        # The transpose of a Hermitian matrix is its conjugate, and so has the conjugate factor.
        call.operands[kA] = transposed(call.operands[kA])
        call.flags ^= kUpper
        if call.routine == kGeneralizedEigh:
            call.operands[kB] = transposed(call.operands[kB])
        if task_of(&call) == kFactor:
            call.operands[kX] = transposed(call.operands[kX])
        else:
            call.flags |= kConjugate
    if task_of(&call) == kFactor and call.flags & kTranspose:
        call.operands[kX] = transposed(call.operands[kX])
        call.flags ^= kTranspose
    if call.routine == kFormQ and call.operands[kX].cols > steps_of(&call):
        call.flags |= kComplete
    if call.dtype < kComplex64:
        call.flags &= ~kConjugate
    return call


cdef int64 max_concurrent(const Call* call, Backend backend) except -1 nogil:
    """How many parts of a call on the host can run side by side within the scratch limit."""
    cdef Call simple = simplest_form(call[0])
    cdef Plan plan = Plan(factors_first(&simple, backend), 0, 0, NULL)
    return max(1, scratch_limit // max(1, need_of_one(simple, backend, &plan)))


cdef int dispatch(const Call* call, Backend backend, Caller* caller) except -1 nogil:
    """Run the call on the back end that `route` gave for it. On a GPU this does not wait."""
    if call.count == 0:
        return 0
    cdef Call simple = simplest_form(call[0])
    enter(call.device)
    try:
        return run_within(&simple, backend, scratch_limit // caller.sharers, caller)
    finally:
        leave(call.device)
