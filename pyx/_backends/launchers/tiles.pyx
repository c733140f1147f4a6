"""What the launchers of the tile tier share."""

from batchla._backends.launchers.launcher cimport block_spec, shared_limit_of
from batchla._core.call cimport (
    family_of, itemsize, kA, kComplete, kEighFamily, steps_of, kTensorCores, kWork,
)
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Dim, kNoTier, kTileTier, kWarp, launch
from batchla._runtime.memory cimport give_scratch, take_scratch

from batchla._core.table import DTYPES


cdef extern from "batchla/algorithms/strip/layout.hpp" namespace "batchla::gpu" nogil:
    int padded(Spec spec, int extent)
    int strip_bytes(Spec spec, int m)
    int factor_rows(Spec spec, int m)

cdef enum:
    NARROW_STRIP = 16


cdef int64 blocks_for(const Call* call, Spec spec) except -1 nogil:
    """Only as many as are resident at once, so that their scratch memory can stay in the cache."""
    cdef int nbytes = strip_bytes(spec, call.operands[kA].rows) + BLOCK_RESERVE
    cdef int on_one_sm = min(spec.blocks, (shared_limit_of(call) + BLOCK_RESERVE) // nbytes)
    return min(call.count, <int64>on_one_sm * device_at(call.device).sms)


cdef class Tiles(Launcher):
    """`teams` has the form of TILE_TEAMS in tile_teams.py."""

    def __init__(self, routines, teams):
        super().__init__(routines)
        self.set_teams(teams)

    def set_teams(self, teams):
        for dtype, shapes in teams.items():
            self.teams[<int>DTYPES[dtype]].clear()
            for rows, cols, warps, blocks in shapes:
                self.teams[<int>DTYPES[dtype]].push_back(Team(rows, cols, warps, blocks))

    cdef Team team_for(self, int dtype, int rows) noexcept nogil:
        cdef Team team
        for team in self.teams[dtype]:
            if rows <= team.rows:
                return team
        return Team(0, 0, 0, 0)

    cdef Spec fitted(self, const Call* call, int dtype, int shared_limit) noexcept nogil:
        cdef int m = call.operands[kA].rows
        cdef Team team = self.team_for(dtype, m)
        cdef Spec spec = block_spec(call.routine, dtype, call.flags & ~kComplete, team.warps)
        spec.rows, spec.cols, spec.blocks = team.rows, team.cols, team.blocks
        # A card may have less shared memory than the table's, and a matrix few columns.
        cdef bint is_slender = family_of(call) != kEighFamily and steps_of(call) <= NARROW_STRIP
        if team.warps and (is_slender or strip_bytes(spec, m) > shared_limit):
            spec.cols = NARROW_STRIP
        spec.tier = kTileTier if team.warps and strip_bytes(spec, m) <= shared_limit else kNoTier
        return spec

    cdef int64 scratch_of_block(self, const Call* call, Spec spec) noexcept nogil:
        cdef int64 rows = factor_rows(spec, call.operands[kA].rows)
        return rows * padded(spec, call.operands[kA].cols) * itemsize(call.dtype)

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef Spec spec = self.spec_for(call, shared_limit_of(call))
        return blocks_for(call, spec) * self.scratch_of_block(call, spec)

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Call step = call[0]
        cdef Spec spec = self.spec_for(call, shared_limit_of(call))
        spec.flags |= kTensorCores if device_at(call.device).has_tensor_cores else 0
        cdef Dim grid = Dim(blocks_for(call, spec), 1, 1), block = Dim(spec.warps * kWarp, 1, 1)
        step.operands[kWork].row_stride = self.scratch_of_block(call, spec)
        step.operands[kWork].data = take_scratch(call, self.scratch(call))
        try:
            return launch(&spec, &step, grid, block, strip_bytes(spec, call.operands[kA].rows), 0)
        finally:
            give_scratch(call, step.operands[kWork].data)
