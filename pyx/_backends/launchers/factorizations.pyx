"""Launches LU, Cholesky, triangular solves and QR in the lane and team tiers."""

from libc.math cimport ceil, sqrt

from batchla._backends.launchers.on_chip cimport THREAD_BYTES, OnChip, Team, spec_of, width_for
from batchla._core.call cimport (
    Call, ceil_div, int64, itemsize, kA, kCholeskyFactor, kColumnPivoting, kComplete, kFactored,
    kFormQ, kInvert, kPanel, kX, power_of_two_from, reads_b, solves, steps_of,
)
from batchla._runtime.launch cimport Spec, kLaneTier, kNoTier, kWarp

from batchla._backends.launchers.teams import LU_TEAMS, QR_TEAMS, TRIANGLE_TEAMS
from batchla._core.table import CHOLESKY_ROUTINES, LU_ROUTINES, QR_ROUTINES, TRIANGULAR_ROUTINES


cdef extern from "batchla/algorithms/lu/layout.hpp" nogil:
    int factor_bytes "batchla::gpu::bytes_of<batchla::gpu::FactorLayout>"(Spec spec)
    int lu_bytes "batchla::gpu::bytes_of<batchla::gpu::LuLayout>"(Spec spec)

cdef enum:
    COLUMN_BYTES = 256  # What a QR kernel's thread may hold of one column.
    TEAM_BYTES = 229376  # Most of an SM's registers.
    # What an LU panel's thread should hold, and how many of its columns share a step's code.
    PANEL_THREAD_BYTES = 256
    PANEL_ROLLED = 4
    MAX_PANEL_WARPS = 8


cdef class Factorization(OnChip):
    cdef Team team_for(self, const Call* call, int m, int n) noexcept nogil:
        return self.square_team(call.dtype, max(m, n))

    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return factor_bytes(spec)

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
        if call.flags & kPanel:
            m = power_of_two_from(max(min(m, 2 * TALLEST_PANEL), <int>SHORTEST_PANEL))
            n = power_of_two_from(max(n, <int>NARROWEST_PANEL))
            if call.routine == kCholeskyFactor:
                n = m
        cdef Team team = self.team_for(call, m, n)
        cdef Spec spec = spec_of(call, team, m, n)
        if spec.tier == kNoTier:
            return spec
        if spec.task == kInvert and (spec.tier == kLaneTier or not call.flags & kFactored):
            spec.width = spec.cols  # All of it is made from registers.
        elif call.routine == kFormQ and not call.flags & kComplete:
            spec.width = steps_of(call)
        elif solves(call):
            spec.width = width_for(spec.rows, call.operands[kX].cols, team.width)
            while spec.width > 1 and self.group_bytes(spec) > shared_limit:
                spec.width //= 2
        return self.fitted(spec, shared_limit)


cdef Team lu_panel_team(int dtype, int m, int n) noexcept nogil:
    cdef int rows = m // kWarp, column = rows * itemsize(dtype)
    cdef int warps = max(1, min(column * n // PANEL_THREAD_BYTES, <int>MAX_PANEL_WARPS))
    cdef bint fits = column * (n // warps + 1) + rows * <int>sizeof(int) <= THREAD_BYTES
    return Team(kWarp if fits and m <= TALLEST_PANEL else 0, warps, PANEL_ROLLED, 0, kWarp)


cdef class Lu(Factorization):
    cdef Team team_for(self, const Call* call, int m, int n) noexcept nogil:
        if call.flags & kPanel:
            return lu_panel_team(call.dtype, m, n)
        return Factorization.team_for(self, call, m, n)

    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return lu_bytes(spec)


cdef Team stretched(Team team, const Call* call, int m, int n) noexcept nogil:
    """Fit a square's QR team to the matrix's shape. It has no lanes if registers are too few."""
    cdef int item = itemsize(call.dtype)
    if team.lanes <= 1:
        team.lanes = team.lanes and (m + 1) * (n + 2) * item <= THREAD_BYTES
        return team
    team.splits = min(power_of_two_from(<int64>ceil(team.splits * sqrt(0.5 * m / n))), team.lanes)
    cdef bint stored = reads_b(call) and call.flags & kFactored
    if stored:
        team.splits = team.lanes
    cdef int64 column = ceil_div(m, team.splits) * item
    cdef int64 held = ceil_div(n, team.lanes // team.splits * team.warps)
    if stored:
        held = 1
    elif call.flags & kColumnPivoting:
        team.lanes = 0
    cdef int room = min(<int>THREAD_BYTES, TEAM_BYTES // (team.warps * kWarp))
    if column > COLUMN_BYTES or column * (held + 1) > room:
        team.lanes = 0
    return team


cdef class Qr(Factorization):
    cdef Team team_for(self, const Call* call, int m, int n) noexcept nogil:
        """The first that fits, from that of a square with as many elements to twice its warps."""
        cdef int64 size = <int64>ceil(sqrt(<double>m * n))
        cdef Team square = self.square_team(call.dtype, size)
        cdef int most_warps = 2 * square.warps
        while square.lanes and stretched(square, call, m, n).lanes == 0:
            size += 1
            square = self.square_team(call.dtype, size)
            if square.warps > most_warps:
                square.lanes = 0
        return stretched(square, call, m, n)


lu, qr = Lu(LU_ROUTINES, LU_TEAMS), Qr(QR_ROUTINES, QR_TEAMS)
triangle = Factorization((*CHOLESKY_ROUTINES, *TRIANGULAR_ROUTINES), TRIANGLE_TEAMS)
LAUNCHERS = lu, triangle, qr
