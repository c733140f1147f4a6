"""Launches LU, Cholesky, triangular solves and QR in the tile tier."""

from libcpp.vector cimport vector

from batchla._backends.launchers.few_rhs cimport FEW_RHS
from batchla._backends.launchers.launcher cimport Launcher, block_spec, shared_limit_of
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, distinct, int64, itemsize, kA, kColumnPivoting, kComplete, kFactored,
    kPanel, kTensorCores, kWork, kX, reads_b, size_of, solves, steps_of,
)
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Dim, Spec, kNoTier, kTileTier, kWarp, launch
from batchla._runtime.memory cimport give_scratch, take_scratch

from batchla._backends.launchers.teams import LARGEST_UNTILED, TILE_TEAMS
from batchla._core.table import (
    CHOLESKY_ROUTINES, DTYPES, LU_ROUTINES, QR_ROUTINES, TRIANGULAR_ROUTINES,
)


cdef extern from "batchla/algorithms/strip/layout.hpp" namespace "batchla::gpu" nogil:
    enum:
        kPanelWidth

    int padded(Spec spec, int extent)
    int strip_bytes(Spec spec, int m)
    int factor_rows(Spec spec, int m)

cdef enum:
    BLOCK_RESERVE = 1024  # The shared memory that CUDA itself takes for each block.
    # With more than LONG_WORK products in a matrix, and more than IDLE_SMS SMs for each matrix,
    # the blocked tier is faster, since its products spread over the whole GPU.
    LONG_WORK = 1 << 27
    IDLE_SMS = 3


cdef struct Team:
    int rows, cols, warps, blocks


cdef int64 work_of(const Call* call) noexcept nogil:
    """Roughly how many products a matrix takes."""
    cdef int64 cols = call.operands[kA].cols + (call.operands[kX].cols if solves(call) else 0)
    return cols * call.operands[kA].rows * steps_of(call) // 2


cdef int64 scratch_of_block(const Call* call, Spec spec) noexcept nogil:
    cdef int64 rows = factor_rows(spec, call.operands[kA].rows)
    return rows * padded(spec, call.operands[kA].cols) * itemsize(call.dtype)


cdef int64 blocks_for(const Call* call, Spec spec) except -1 nogil:
    """Only as many as are resident at once, so that their scratch memory can stay in the cache."""
    cdef int nbytes = strip_bytes(spec, call.operands[kA].rows) + BLOCK_RESERVE
    cdef int on_one_sm = min(spec.blocks, (shared_limit_of(call) + BLOCK_RESERVE) // nbytes)
    return min(call.count, <int64>on_one_sm * device_at(call.device).sms)


cdef class Tiles(Launcher):
    """`teams` and `largest_untiled` have the forms of the tables in teams.py."""

    cdef vector[Team] teams[4]
    cdef int largest_untiled[4]

    def __init__(self, routines, teams, largest_untiled):
        super().__init__(routines)
        self.set_teams(teams, largest_untiled)

    def set_teams(self, teams, largest_untiled):
        for dtype, shapes in teams.items():
            self.largest_untiled[<int>DTYPES[dtype]] = largest_untiled[dtype]
            self.teams[<int>DTYPES[dtype]].clear()
            for rows, cols, warps, blocks in shapes:
                self.teams[<int>DTYPES[dtype]].push_back(Team(rows, cols, warps, blocks))

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int m = call.operands[kA].rows, rhs = call.operands[kX].cols
        cdef Spec spec = block_spec(call.routine, call.dtype, call.flags & ~kComplete, 0)
        cdef int64 untiled = self.largest_untiled[call.dtype]
        cdef Team team
        spec.tier = kNoTier
        if call.flags & (kPanel | kColumnPivoting):
            return spec
        # Other kernels read stored factors only once, where this tier would first copy them.
        if call.flags & kFactored and reads_b(call) and rhs <= FEW_RHS:
            return spec
        if size_of(call) <= untiled or 2 * steps_of(call) <= untiled:
            return spec
        for team in self.teams[call.dtype]:
            spec.rows, spec.cols = team.rows, team.cols
            spec.warps, spec.blocks, spec.rolled = team.warps, team.blocks % 100, team.blocks // 100
            if m <= team.rows and strip_bytes(spec, m) <= shared_limit:
                spec.tier = kTileTier
                break
        if solves(call):
            spec.width = kPanelWidth if reads_b(call) and rhs <= kPanelWidth else spec.cols
        return spec

    cdef const char* limit(self, const Call* call) except NULL nogil:
        if size_of(call) > FIXED_ROUTE_SIZE:
            if work_of(call) > LONG_WORK and call.count * IDLE_SMS < device_at(call.device).sms:
                return "it would leave most of the GPU idle"
            if call.flags & kFactored and distinct(call).count < call.count:
                return "it would copy the same factors many times"
        return Launcher.limit(self, call)

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef Spec spec = self.spec_for(call, shared_limit_of(call))
        return blocks_for(call, spec) * scratch_of_block(call, spec)

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Call step = call[0]
        cdef Spec spec = self.spec_for(call, shared_limit_of(call))
        spec.flags |= kTensorCores if device_at(call.device).has_tensor_cores else 0
        cdef Dim grid = Dim(blocks_for(call, spec), 1, 1), block = Dim(spec.warps * kWarp, 1, 1)
        step.operands[kWork].row_stride = scratch_of_block(call, spec)
        step.operands[kWork].data = take_scratch(call, self.scratch(call))
        try:
            return launch(&spec, &step, grid, block, strip_bytes(spec, call.operands[kA].rows), 0)
        finally:
            give_scratch(call, step.operands[kWork].data)


LAUNCHERS = (
    Tiles(LU_ROUTINES, TILE_TEAMS, LARGEST_UNTILED["lu"]),
    Tiles((*CHOLESKY_ROUTINES, *TRIANGULAR_ROUTINES), TILE_TEAMS, LARGEST_UNTILED["triangle"]),
    Tiles(QR_ROUTINES, TILE_TEAMS, LARGEST_UNTILED["qr"]),
)
