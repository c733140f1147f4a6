"""Launches include/batchla/algorithms/jacobi/block.cuh."""

from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport (
    Spec, carried_bytes, blocks_per_matrix, jacobi_bytes, kWarp, launch_cooperative,
)
from batchla._runtime.memory cimport give_scratch, take_scratch
from batchla._core.call cimport (
    Arena, Operand, ceil_div, itemsize, kA, kB, kFactored, kCooperative, kOrthogonalize, kTruncatedSolve,
    kUint8, kZ, packed, power_of_two_from,
)

cdef enum:
    MAX_WARPS = 8
    MIN_SPLITS = 8
    # A thread's part of a row: what a subgroup grows to stay under, the most before it takes a second
    # warp, the most of all, and the step between two kernels.
    USUAL_BYTES = 128
    MAX_IN_ONE_WARP = 256
    MAX_BYTES = 512
    STEP_BYTES = 32


cdef Spec spec_for(const Call* call, int shared_limit) noexcept nogil:
    """It has no warps if a row is too long."""
    cdef int64 item = itemsize(call.dtype), row_bytes = call.operands[kA].rows * item
    cdef int64 splits = power_of_two_from(ceil_div(row_bytes, USUAL_BYTES))
    splits = max(<int64>MIN_SPLITS, min(splits, <int64>kWarp))
    if row_bytes > kWarp * MAX_IN_ONE_WARP:
        splits *= 2
    cdef int64 own_bytes = ceil_div(row_bytes, splits * STEP_BYTES) * STEP_BYTES
    cdef int rhs = call.operands[kB].cols if call.routine == kTruncatedSolve else 0
    cdef Spec spec = Spec(
        call.dtype, call.routine, call.flags | kCooperative, rows=0, cols=own_bytes * splits // item,
        width=ceil_div(rhs, splits) * splits, lanes=kWarp,
        warps=MAX_WARPS if own_bytes <= MAX_BYTES else 0, rolled=0, splits=splits, groups=1,
    )
    while spec.warps and jacobi_bytes(spec) > shared_limit:
        spec.warps //= 2
    return spec


def kernel_for(int dtype, int routine, int flags, int n, int shared):
    cdef Call call
    call.dtype, call.routine, call.flags = dtype, routine, flags
    call.operands[kA].rows, call.operands[kB].cols = n, 1
    return spec_for(&call, shared)


cdef bint takes(const Call* call) except -1 nogil:
    if call.routine == kOrthogonalize or call.routine == kTruncatedSolve and call.flags & kFactored:
        spec = spec_for(call, device_at(call.device).shared_limit)
        return spec.warps * kWarp > max(spec.splits, <int>kWarp)
    return False


cdef Operand bands(const Call* call, Spec spec, Arena* arena) noexcept nogil:
    cdef int threads = spec.warps * kWarp
    cdef int count = ceil_div(call.operands[kA].rows, threads // spec.splits)
    return packed(arena, call, count, threads * carried_bytes(spec), kUint8)


cdef int64 scratch(const Call* call) except -1 nogil:
    cdef Arena arena = Arena(NULL, 0)
    bands(call, spec_for(call, device_at(call.device).shared_limit), &arena)
    return arena.used


cdef int run(const Call* call) except -1 nogil:
    cdef Spec spec = spec_for(call, device_at(call.device).shared_limit)
    cdef Call step = call[0]
    cdef Arena arena = Arena(take_scratch(call, scratch(call)), 0)
    try:
        step.operands[kZ] = bands(call, spec, &arena)
        count = step.operands[kZ].rows
        size = blocks_per_matrix(call, count)
        return launch_cooperative(&spec, step, size, jacobi_bytes(spec), count * sizeof(int))
    finally:
        give_scratch(call, arena.start)
