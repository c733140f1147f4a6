"""Launches include/batchla/algorithms/substitution/block_few_rhs.cuh."""

from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Spec, few_sides_bytes, gang_size, kWarp, launch_gangs
from batchla._core.call cimport (
    ceil_div, distinct, int64, itemsize, kA, kFactored, kGang, kHouseholder, kPositive, kSolve,
    kTriangular, kX, power_of_two_from,
)

cdef enum:
    WARPS = 8
    LONGEST_ALONE = 256  # Up to here, a gang saves less than its launch costs.


cdef Spec spec_for(int dtype, int flags, int columns) noexcept nogil:
    return Spec(
        dtype, kSolve, flags & (kFactored | kPositive | kTriangular | kGang), rows=0, cols=0,
        width=power_of_two_from(columns), lanes=kWarp, warps=WARPS, turns=0, splits=1, groups=1,
    )


def kernel_for(int dtype, int flags, int columns):
    return spec_for(dtype, flags, columns)


cdef bint takes(const Call* call) except -1 nogil:
    cdef int n = call.operands[kA].rows, columns = call.operands[kX].cols
    if call.routine != kSolve or call.flags & (kFactored | kHouseholder) != kFactored:
        return False
    # Products serve a broadcast matrix better, since they read it once.
    if columns * call.count > FEW_SIDES * distinct(call).count:
        return False
    spec = spec_for(call.dtype, call.flags, columns)
    return few_sides_bytes(spec, n) <= device_at(call.device).shared_limit


cdef int run(const Call* call) except -1 nogil:
    cdef int n = call.operands[kA].rows
    cdef int size = gang_size(call, ceil_div(n, kWarp) if n > LONGEST_ALONE else 1)
    cdef int flags = call.flags | (kGang if size > 1 else 0)
    cdef Spec spec = spec_for(call.dtype, flags, call.operands[kX].cols)
    cdef int64 hole_bytes = 2 * n * spec.width * itemsize(call.dtype)  # For two triangles.
    return launch_gangs(&spec, call[0], size, few_sides_bytes(spec, n), hole_bytes)
