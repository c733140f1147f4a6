"""Launches QR in the slender tier."""

from batchla._backends.launchers.factorizations cimport qr
from batchla._backends.launchers.on_chip cimport FEW_COLUMNS, OnChip, Team, spec_of
from batchla._core.call cimport (
    Call, ceil_div, int64, itemsize, kA, kColumnPivoting, kComplete, kFactored, kPanel, kScaledQr,
    kShorten, kX,
)
from batchla._runtime.launch cimport Spec, kLaneTier, kNoTier, kSlenderTier, kWarp

from batchla._backends.launchers.teams import SHORTENING_TEAMS, SLENDER_TEAMS


cdef extern from "batchla/algorithms/qr/layout.hpp" nogil:
    int slender_bytes "batchla::gpu::bytes_of<batchla::gpu::SlenderLayout>"(Spec spec)

cdef enum:
    MOST_ROWS = 15  # Of a thread. So a band of a very tall matrix has a whole warp.
    MOST_BYTES = 576  # What a thread of the largest team may hold.


cdef Team team_for(Team limits, int rows, int row_bytes) noexcept nogil:
    """Take the fewest threads that can hold the rows."""
    cdef int threads = limits.lanes, each = min(limits.width // row_bytes, <int>MOST_ROWS)
    while ceil_div(rows, threads) > each and threads < limits.warps * kWarp:
        threads *= 2
    cdef bint fits = ceil_div(rows, threads) <= min(MOST_BYTES // row_bytes, <int>MOST_ROWS)
    return Team(min(threads, <int>kWarp) if fits else 0, ceil_div(threads, kWarp), 0, 0, threads)


cdef class Slender(OnChip):
    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return slender_bytes(spec)

    cdef int64 shares(self, const Call* call, Spec spec, int64 blocks) except -1 nogil:
        return 1

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
        cdef int sides = call.operands[kX].cols if call.routine == kShorten else 0
        cdef Team limits = self.square_team(call.dtype, n)
        cdef Spec spec
        spec.tier = kNoTier
        if not (limits.lanes and 0 < n <= m // limits.rolled and sides <= FEW_COLUMNS):
            return spec
        if call.flags & (kFactored | kComplete | kColumnPivoting | kPanel):
            return spec
        cdef bint fits_a_lane = (<OnChip>qr).spec_for(call, shared_limit).tier == kLaneTier
        if fits_a_lane and call.routine != kScaledQr:
            return spec
        spec = spec_of(call, team_for(limits, m, (n + sides) * itemsize(call.dtype)), m, n)
        if spec.tier != kNoTier:
            spec.tier, spec.width = kSlenderTier, sides
        return self.fitted(spec, shared_limit)


LAUNCHERS = (
    Slender(["qr_factor", "form_q", "form_r", "scaled_qr"], SLENDER_TEAMS),
    Slender(["shorten"], SHORTENING_TEAMS),
)
