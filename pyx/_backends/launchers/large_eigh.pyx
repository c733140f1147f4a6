"""Launches the two steps of an eigendecomposition that no team can hold."""

from batchla._backends.launchers.launcher cimport block_spec, shared_limit_of
from batchla._backends.launchers.tiles cimport BLOCK_RESERVE, FEW_MATRICES, Team, Tiles
from batchla._core.call cimport Call, ceil_div, int64, itemsize, kA, kComplexResult, real_dtype
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Dim, Spec, kNoTier, kWarp, launch

from batchla._backends.launchers.tile_teams import MERGE_TEAMS, REDUCTION_TEAMS


cdef extern from "batchla/algorithms/eigh/block_layout.hpp" namespace "batchla::gpu" nogil:
    enum:
        kReducedTile

    int padded(Spec spec, int extent)
    int reduction_bytes(Spec spec, int n, int tiles)
    int merge_columns(Spec spec, int n)

cdef enum:
    WIDE_WARPS = 8


cdef class Reduction(Tiles):
    """Of the tile tier's launchers it has only the table of teams."""

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int n = call.operands[kA].rows
        cdef Team team = self.team_for(call.dtype, n)
        cdef Spec spec = block_spec(call.routine, call.dtype, call.flags, team.warps)
        spec.blocks = team.blocks
        # With SMs to spare, a wide team takes the least time.
        if team.warps and call.count <= FEW_MATRICES:
            spec.warps, spec.blocks = max(team.warps, <int>WIDE_WARPS), 1
        while spec.warps and reduction_bytes(spec, n, 0) > shared_limit:
            spec.warps //= 2
        spec.splits = spec.warps * kWarp
        if spec.warps == 0:
            spec.tier = kNoTier
        return spec

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        return 0

    cdef int run(self, const Call* call) except -1 nogil:
        cdef int n = call.operands[kA].rows, side = ceil_div(n, kReducedTile)
        cdef Spec spec = self.spec_for(call, shared_limit_of(call))
        # The tiles on chip take what the blocks that share an SM leave of its memory.
        cdef int blocks = min(<int64>spec.blocks, ceil_div(call.count, device_at(call.device).sms))
        cdef int room = (shared_limit_of(call) + BLOCK_RESERVE) // blocks - BLOCK_RESERVE
        cdef int least = reduction_bytes(spec, n, 0), each = reduction_bytes(spec, n, 1) - least
        cdef int tiles = min(max(room - least, 0) // each, side * (side + 1) // 2)
        cdef Dim grid = Dim(call.count, 1, 1), block = Dim(spec.warps * kWarp, 1, 1)
        return launch(&spec, call, grid, block, reduction_bytes(spec, n, tiles), tiles)


cdef class DivideAndConquer(Tiles):
    """Its kernel is of a real dtype, and only writes the vectors in the call's."""

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef Spec spec = self.fitted(call, real_dtype(call.dtype), shared_limit)
        spec.flags |= kComplexResult if spec.dtype != call.dtype else 0
        return spec

    cdef int64 scratch_of_block(self, const Call* call, Spec spec) noexcept nogil:
        cdef int n = call.operands[kA].rows
        return <int64>padded(spec, n) * merge_columns(spec, n) * itemsize(spec.dtype)


LAUNCHERS = (
    Reduction(["tridiagonalize"], REDUCTION_TEAMS),
    DivideAndConquer(["tridiagonal_eigh"], MERGE_TEAMS),
)
