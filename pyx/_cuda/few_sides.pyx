"""Launches include/batchla/block/few_sides.cuh."""

from batchla._cuda.driver cimport device_at
from batchla._cuda.kernels cimport Dim, Spec, few_sides_bytes, kWarp, launch
from batchla._record cimport (
    distinct, kA, kFactored, kHouseholder, kPositive, kSolve, kTriangular, kX, power_of_two_from,
)

cdef enum:
    WARPS = 8


cdef Spec spec_for(int dtype, int flags, int columns) noexcept nogil:
    return Spec(
        dtype, kSolve, flags & (kFactored | kPositive | kTriangular), rows=0, cols=0,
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
    if call.count < ENOUGH_BLOCKS and n > 2 * LONGEST_ALONE:
        return False
    spec = spec_for(call.dtype, call.flags, columns)
    return few_sides_bytes(spec, n) <= device_at(call.device).shared_limit


cdef int run(const Call* call) except -1 nogil:
    cdef Spec spec = spec_for(call.dtype, call.flags, call.operands[kX].cols)
    cdef int nbytes = few_sides_bytes(spec, call.operands[kA].rows)
    return launch(&spec, call, Dim(call.count, 1, 1), Dim(WARPS * kWarp, 1, 1), nbytes, 0)
