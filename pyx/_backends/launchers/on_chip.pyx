"""What the launchers of the lane and team tiers share. They hold whole matrices on chip."""

from batchla._core.call cimport ceil_div, family_of, kA, kR, kX, power_of_two_from, solves, task_of
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Dim, kLaneTier, kNoTier, kTeamTier, kWarp, launch

from batchla._core.table import DTYPES


cdef extern from "batchla/kernels/lane_layout.hpp" nogil:
    int lane_bytes "batchla::gpu::bytes_of<batchla::gpu::LaneLayout>"(Spec spec)

cdef enum:
    # Groups are added to a block until it has about this much shared memory, or this many.
    BLOCK_BYTES = 16384
    MAX_GROUPS = 4
    # A batch that gives each SM fewer blocks than this also shares out its columns.
    BUSY_BLOCKS = 4


cdef Spec spec_of(const Call* call, Team team, int rows, int cols) noexcept nogil:
    cdef int tier = kNoTier if team.lanes == 0 else kLaneTier if team.lanes == 1 else kTeamTier
    return Spec(
        tier, call.routine, family_of(call), task_of(call), call.dtype, call.flags, rows, cols,
        width=0, lanes=team.lanes, warps=team.warps, rolled=team.rolled, splits=team.splits,
        groups=1, blocks=0,
    )


cdef int width_for(int n, int columns, int widest) noexcept nogil:
    """Choose among few widths, since each is a kernel to compile."""
    if columns == n:
        return ceil_div(n, ceil_div(n, widest))
    return min(widest, max(columns, 1) if columns <= FEW_COLUMNS else power_of_two_from(columns))


cdef class OnChip(Launcher):
    """`teams` has the form of the tables in teams.py."""

    def __init__(self, routines, teams):
        super().__init__(routines)
        self.table = teams
        self.set_teams(teams)

    def set_teams(self, teams):
        for dtype, rows in teams.items():
            for size in range(LARGEST + 2):
                shape = next((shape for largest, *shape in rows if size <= largest), (0, 0, 0, 0))
                lanes, warps, rolled, width, splits = (*shape, shape[0])[:5]
                self.teams[<int>DTYPES[dtype]][size] = Team(lanes, warps, rolled, width, splits)

    cdef Team square_team(self, int dtype, int64 size) noexcept nogil:
        return self.teams[dtype][min(size, <int64>LARGEST + 1)]

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
        cdef Spec spec = spec_of(call, self.square_team(call.dtype, max(m, n)), m, n)
        return self.fitted(spec, shared_limit)

    cdef int group_bytes(self, Spec spec) noexcept nogil:
        """Return the shared memory that one group needs. This is for `run_lanes`."""
        return lane_bytes(spec)

    cdef Spec fitted(self, Spec spec, int shared_limit) noexcept nogil:
        """Fill a block with groups, or make the tier kNoTier if not even one fits."""
        if spec.tier == kNoTier:
            return spec
        cdef int nbytes = self.group_bytes(spec)
        if nbytes > shared_limit:
            spec.tier = kNoTier
        elif spec.warps == 1:
            spec.groups = max(1, min(BLOCK_BYTES // nbytes, <int>MAX_GROUPS))
        return spec

    cdef int64 shares(self, const Call* call, Spec spec, int64 blocks) except -1 nogil:
        """Return how many teams share out each result."""
        # Each share factors the matrix again, so none may write over it.
        a = call.operands[kA].data
        if not solves(call) or call.operands[kX].data == a or call.operands[kR].data == a:
            return 1
        cdef int64 spare = BUSY_BLOCKS * device_at(call.device).sms // blocks
        return max(min(ceil_div(call.operands[kX].cols, spec.width), spare), 1)

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Spec spec = self.spec_for(call, device_at(call.device).shared_limit)
        cdef int64 blocks = ceil_div(call.count, spec.groups * kWarp // spec.lanes)
        cdef Dim block = Dim(spec.groups * spec.warps * kWarp, 1, 1)
        cdef Dim grid = Dim(blocks, self.shares(call, spec, blocks), 1)
        return launch(&spec, call, grid, block, spec.groups * self.group_bytes(spec), 0)
