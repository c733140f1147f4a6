"""Launches LU, Cholesky, triangular solves and QR in the tile tier."""

from batchla._backends.launchers cimport factorizations
from batchla._backends.launchers.few_rhs cimport FEW_RHS
from batchla._backends.launchers.launcher cimport Launcher
from batchla._backends.launchers.tiles cimport FEW_MATRICES, Team, Tiles
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, distinct, family_of, int64, is_qr, kA, kCholeskyFamily, kColumnPivoting,
    kComplex64, kFactored, kFormQ, kPanel, kX, reads_b, size_of, solves, steps_of,
)
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Spec, kNoTier

from batchla._backends.launchers.tile_teams import LARGEST_UNTILED, QR_TILE_TEAMS, TILE_TEAMS
from batchla._core.table import (
    CHOLESKY_ROUTINES, DTYPES, LU_ROUTINES, QR_ROUTINES, TRIANGULAR_ROUTINES,
)


cdef extern from "batchla/algorithms/strip/layout.hpp" namespace "batchla::gpu" nogil:
    enum:
        kPanelWidth

cdef enum:
    # A matrix of over LONG_WORK products is faster in the blocked tier if it can have IDLE_SMS SMs.
    # So is one of four times that work with a quarter of those.
    LONG_WORK = 50_000_000
    IDLE_SMS = 8
    # A complex product counts as several. So does one in a substitution with at least as many
    # right-hand sides as rows, where the blocked tier has no panels to wait for.
    COMPLEX_WEIGHT = 3
    SUBSTITUTION_WEIGHT = 4
    TALL = 1024
    ONE_STRIP = 32  # With no earlier strip, the tensor cores have little to do.
    # Above this many right-hand sides, teams can share them out where there are few matrices.
    MOST_SIDES = 128
    WIDEST = 1 << 16  # Places in the factors are counted in 32 bits.


cdef int64 work_of(const Call* call) noexcept nogil:
    """Roughly how many products a matrix takes. A reflector has twice an elimination's."""
    cdef int64 each_column = <int64>call.operands[kA].rows * steps_of(call)
    cdef int64 columns = 0 if call.flags & kFactored else call.operands[kA].cols // 3
    if family_of(call) == kCholeskyFamily:
        columns //= 2
    if solves(call):
        columns += call.operands[kX].cols // (3 if call.routine == kFormQ else 1)
    return each_column * columns * (2 if is_qr(call) else 1)


cdef bint leaves_sms_idle(const Call* call, Team team) except -1 nogil:
    """A matrix that is too tall for a wide strip takes about twice as long for its work."""
    cdef int64 sms = device_at(call.device).sms // max(call.count, 1)
    cdef int64 work = work_of(call) * (2 if team.rows >= TALL and team.cols < ONE_STRIP else 1)
    if call.dtype >= kComplex64:
        work *= COMPLEX_WEIGHT
    if call.flags & kFactored and not is_qr(call) and call.operands[kX].cols >= size_of(call):
        work *= SUBSTITUTION_WEIGHT
    return sms >= IDLE_SMS and work > LONG_WORK or sms >= IDLE_SMS // 4 and work > 4 * LONG_WORK


cdef class Factorization(Tiles):
    """It leaves the smaller matrices to the launcher `on_chip`, as far as that takes them."""

    cdef Launcher on_chip
    cdef int largest_untiled[3][4]  # For plain calls, stored factors and many sides, by dtype.

    def __init__(self, routines, teams, on_chip, kinds):
        super().__init__(routines, teams)
        self.on_chip = on_chip
        for case, kind in enumerate(kinds):
            for dtype, size in LARGEST_UNTILED[kind].items():
                self.largest_untiled[<int>case][<int>DTYPES[dtype]] = size

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int rhs = call.operands[kX].cols
        cdef Spec spec
        spec.tier = kNoTier
        if self.prefers_team(call, shared_limit):
            return spec
        if call.flags & (kPanel | kColumnPivoting) or size_of(call) > WIDEST:
            return spec
        # Other kernels read stored factors only once, where this tier would first copy them.
        if call.flags & kFactored and reads_b(call) and rhs <= FEW_RHS:
            return spec
        spec = self.fitted(call, call.dtype, shared_limit)
        if solves(call):
            spec.width = kPanelWidth if reads_b(call) and rhs <= kPanelWidth else spec.cols
        return spec

    cdef bint prefers_team(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int64 untiled = self.largest_untiled[(call.flags & kFactored) != 0][call.dtype]
        cdef int64 steps = steps_of(call), sides = call.operands[kX].cols
        if reads_b(call) and steps < 2 * sides <= 2 * MOST_SIDES:
            untiled = min(untiled, self.largest_untiled[2][call.dtype])
        cdef bint is_small = steps * size_of(call) <= untiled * untiled or steps <= ONE_STRIP
        cdef bint are_few = size_of(call) > FIXED_ROUTE_SIZE and call.count <= FEW_MATRICES
        return (is_small or are_few) and self.on_chip.spec_for(call, shared_limit).tier != kNoTier

    cdef const char* limit(self, const Call* call) except NULL nogil:
        if size_of(call) > FIXED_ROUTE_SIZE:
            if leaves_sms_idle(call, self.team_for(call.dtype, call.operands[kA].rows)):
                return "it would leave most of the GPU idle"
            if call.flags & kFactored and distinct(call).count < call.count:
                return "it would copy the same factors many times"
        return Tiles.limit(self, call)


LAUNCHERS = (
    Factorization(
        set(LU_ROUTINES) - {"lu_invert"}, TILE_TEAMS, factorizations.lu, ("lu", "lu", "many_sides")
    ),
    Factorization(["lu_invert"], TILE_TEAMS, factorizations.lu, ("inverse", "lu", "many_sides")),
    Factorization(
        (*CHOLESKY_ROUTINES, *TRIANGULAR_ROUTINES), TILE_TEAMS, factorizations.triangle,
        ("triangle", "triangle", "many_sides"),
    ),
    Factorization(QR_ROUTINES, QR_TILE_TEAMS, factorizations.qr, ("qr", "stored_qr", "qr")),
)
