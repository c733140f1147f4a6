"""Launches include/batchla/algorithms/substitution/block_few_rhs.cuh."""

from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Spec, few_rhs_bytes, blocks_per_matrix, kWarp, launch_cooperative
from batchla._core.call cimport (
    ceil_div, distinct, int64, itemsize, kA, kFactored, kCooperative, kHouseholder, kPositive, kSolve,
    kTriangular, kX, power_of_two_from,
)

cdef enum:
    WARPS = 8
    LONGEST_ALONE = 256  # Up to here, a gang saves less than its launch costs.


cdef Spec spec_for(int dtype, int flags, int columns) noexcept nogil:
    return Spec(
        dtype, kSolve, flags & (kFactored | kPositive | kTriangular | kCooperative), rows=0, cols=0,
        width=power_of_two_from(columns), lanes=kWarp, warps=WARPS, rolled=0, splits=1, groups=1,
    )


def kernel_for(int dtype, int flags, int columns):
    return spec_for(dtype, flags, columns)


cdef bint takes(const Call* call) except -1 nogil:
    cdef int n = call.operands[kA].rows, columns = call.operands[kX].cols
    if call.routine != kSolve or call.flags & (kFactored | kHouseholder) != kFactored:
        return False
    # Products serve a broadcast matrix better, since they read it once.
    if columns * call.count > FEW_RHS * distinct(call).count:
        return False
    spec = spec_for(call.dtype, call.flags, columns)
    return few_rhs_bytes(spec, n) <= device_at(call.device).shared_limit


cdef int run(const Call* call) except -1 nogil:
    cdef int n = call.operands[kA].rows
    cdef int size = blocks_per_matrix(call, ceil_div(n, kWarp) if n > LONGEST_ALONE else 1)
    cdef int flags = call.flags | (kCooperative if size > 1 else 0)
    cdef Spec spec = spec_for(call.dtype, flags, call.operands[kX].cols)
    cdef int64 channel_bytes = 2 * n * spec.width * itemsize(call.dtype)  # For two triangles.
    return launch_cooperative(&spec, call[0], size, few_rhs_bytes(spec, n), channel_bytes)
