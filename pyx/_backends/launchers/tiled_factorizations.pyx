"""Launches LU, Cholesky, triangular solves and QR in the tile tier."""

from batchla._backends.launchers.few_rhs cimport FEW_RHS
from batchla._backends.launchers.tiles cimport Tiles
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, distinct, int64, kA, kColumnPivoting, kFactored, kPanel, kX, reads_b,
    size_of, solves, steps_of,
)
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Spec, kNoTier

from batchla._backends.launchers.teams import LARGEST_UNTILED, QR_TILE_TEAMS, TILE_TEAMS
from batchla._core.table import (
    CHOLESKY_ROUTINES, DTYPES, LU_ROUTINES, QR_ROUTINES, TRIANGULAR_ROUTINES,
)


cdef extern from "batchla/algorithms/strip/layout.hpp" namespace "batchla::gpu" nogil:
    enum:
        kPanelWidth

cdef enum:
    # With more than LONG_WORK products in a matrix, and more than IDLE_SMS SMs for each matrix,
    # the blocked tier is faster, since its products spread over the whole GPU.
    LONG_WORK = 1 << 27
    IDLE_SMS = 2
    WIDEST = 1 << 16  # Places in the factors are counted in 32 bits.


cdef int64 work_of(const Call* call) noexcept nogil:
    """Roughly how many products a matrix takes."""
    cdef int64 cols = call.operands[kA].cols + (call.operands[kX].cols if solves(call) else 0)
    return cols * call.operands[kA].rows * steps_of(call) // 2


cdef class Factorization(Tiles):
    cdef int largest_untiled[4]

    def __init__(self, routines, teams, largest_untiled):
        super().__init__(routines, teams)
        self.leave_to_teams(largest_untiled)

    def leave_to_teams(self, sizes):
        for dtype, size in sizes.items():
            self.largest_untiled[<int>DTYPES[dtype]] = size

    cdef bint suits(self, const Call* call) noexcept nogil:
        cdef int untiled = self.largest_untiled[call.dtype]
        if call.flags & (kPanel | kColumnPivoting):
            return False
        # Other kernels read stored factors only once, where this tier would first copy them.
        if call.flags & kFactored and reads_b(call) and call.operands[kX].cols <= FEW_RHS:
            return False
        return untiled * untiled < <int64>size_of(call) * steps_of(call) and size_of(call) <= WIDEST

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef Spec spec = self.fitted(call, call.dtype, shared_limit)
        cdef bint is_narrow = reads_b(call) and call.operands[kX].cols <= kPanelWidth
        if solves(call):
            spec.width = kPanelWidth if is_narrow else spec.cols
        if not self.suits(call):
            spec.tier = kNoTier
        return spec

    cdef const char* limit(self, const Call* call) except NULL nogil:
        if size_of(call) > FIXED_ROUTE_SIZE:
            if work_of(call) > LONG_WORK and call.count * IDLE_SMS < device_at(call.device).sms:
                return "it would leave most of the GPU idle"
            if call.flags & kFactored and distinct(call).count < call.count:
                return "it would copy the same factors many times"
        return Tiles.limit(self, call)


LAUNCHERS = (
    Factorization(LU_ROUTINES, TILE_TEAMS, LARGEST_UNTILED["lu"]),
    Factorization(
        (*CHOLESKY_ROUTINES, *TRIANGULAR_ROUTINES), TILE_TEAMS, LARGEST_UNTILED["triangle"]
    ),
    Factorization(QR_ROUTINES, QR_TILE_TEAMS, LARGEST_UNTILED["qr"]),
)
