"""Launches include/batchla/algorithms/substitution/block_few_rhs.cuh."""

from batchla._backends.launchers.launcher cimport Launcher, block_spec, shared_limit_of
from batchla._core.call cimport (
    Call, ceil_div, distinct, int64, itemsize, kA, kCooperative, kFactored, kHermitian, kTriangular,
    kX, power_of_two_from,
)
from batchla._runtime.launch cimport Spec, blocks_per_matrix, kNoTier, kWarp, launch_cooperative


cdef extern from "batchla/algorithms/substitution/layout.hpp" namespace "batchla::gpu" nogil:
    int64 few_rhs_bytes(Spec spec, int64 n)

cdef enum:
    WARPS = 8
    LONGEST_ALONE = 256  # Up to here, more blocks for a matrix save less than their launch costs.


cdef class FewRhs(Launcher):
    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int columns = call.operands[kX].cols
        cdef int flags = call.flags & (kFactored | kHermitian | kTriangular | kCooperative)
        cdef Spec spec = block_spec(call.routine, call.dtype, flags, WARPS)
        spec.width = power_of_two_from(min(columns, <int>FEW_RHS))
        if (
            not flags & kFactored
            # Products serve a broadcast matrix better, since they read it once.
            or columns * call.count > FEW_RHS * distinct(call).count
            or few_rhs_bytes(spec, call.operands[kA].rows) > shared_limit
        ):
            spec.tier = kNoTier
        return spec

    cdef int run(self, const Call* call) except -1 nogil:
        cdef int n = call.operands[kA].rows
        cdef int size = blocks_per_matrix(call, ceil_div(n, kWarp) if n > LONGEST_ALONE else 1)
        cdef Spec spec = self.spec_for(call, shared_limit_of(call))
        if size > 1:
            spec.flags |= kCooperative
        cdef int64 channel_bytes = 2 * n * spec.width * itemsize(call.dtype)  # For two triangles.
        return launch_cooperative(&spec, call[0], size, few_rhs_bytes(spec, n), channel_bytes)


launcher = FewRhs(["lu_solve", "cholesky_solve", "triangular_solve"])
LAUNCHERS = (launcher,)
