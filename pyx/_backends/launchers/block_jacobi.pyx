"""Launches include/batchla/algorithms/jacobi/block.cuh."""

from batchla._backends.launchers.launcher cimport block_spec, shared_limit_of
from batchla._backends.launchers.scratch cimport InScratch
from batchla._core.call cimport (
    Arena, Call, Operand, ceil_div, int64, itemsize, kA, kB, kCooperative, kFactored,
    kTruncatedSolve, kUint8, kWork, packed, power_of_two_from,
)
from batchla._runtime.launch cimport Spec, blocks_per_matrix, kNoTier, kWarp, launch_cooperative


cdef extern from "batchla/algorithms/jacobi/layout.hpp" namespace "batchla::gpu" nogil:
    int carried_bytes(Spec spec)
    int jacobi_bytes "batchla::gpu::bytes_of<batchla::gpu::BlockJacobiLayout>"(Spec spec)

cdef enum:
    MAX_WARPS = 8
    MIN_SPLITS = 8
    # A thread's part of a row: what a subgroup grows to stay under, the most before it takes a
    # second warp, the most of all, and the step between two kernels.
    USUAL_BYTES = 128
    MAX_IN_ONE_WARP = 256
    MAX_BYTES = 512
    STEP_BYTES = 32


cdef class BlockJacobi(InScratch):
    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int64 item = itemsize(call.dtype), row_bytes = call.operands[kA].rows * item
        cdef int64 splits = power_of_two_from(ceil_div(row_bytes, USUAL_BYTES))
        splits = max(<int64>MIN_SPLITS, min(splits, <int64>kWarp))
        if row_bytes > kWarp * MAX_IN_ONE_WARP:
            splits *= 2
        cdef int64 own_bytes = ceil_div(row_bytes, splits * STEP_BYTES) * STEP_BYTES
        cdef bint solving = call.routine == kTruncatedSolve
        cdef Spec spec = block_spec(call.routine, call.dtype, call.flags | kCooperative, MAX_WARPS)
        spec.cols, spec.splits = own_bytes * splits // item, splits
        spec.width = ceil_div(call.operands[kB].cols, splits) * splits if solving else 0
        if own_bytes > MAX_BYTES or solving and not call.flags & kFactored:
            spec.warps = 0
        while spec.warps and jacobi_bytes(spec) > shared_limit:
            spec.warps //= 2
        if spec.warps * kWarp <= max(spec.splits, <int>kWarp):
            spec.tier = kNoTier
        return spec

    cdef Operand room(self, const Call* call, int shared_limit, Arena* arena) noexcept nogil:
        """A row for each band of the matrix's rows."""
        cdef Spec spec = self.spec_for(call, shared_limit)
        cdef int threads = spec.warps * kWarp
        cdef int bands = ceil_div(call.operands[kA].rows, threads // spec.splits)
        return packed(arena, call, bands, threads * carried_bytes(spec), kUint8)

    cdef int launch_in_room(self, Call call) except -1 nogil:
        cdef Spec spec = self.spec_for(&call, shared_limit_of(&call))
        cdef int bands = call.operands[kWork].rows
        size = blocks_per_matrix(&call, bands)
        return launch_cooperative(&spec, call, size, jacobi_bytes(spec), bands * sizeof(int))


LAUNCHERS = (BlockJacobi(["orthogonalize", "truncated_solve"]),)
