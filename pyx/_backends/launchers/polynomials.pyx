"""Launches the exponential and the polar decomposition, in all of their tiers."""

from batchla._backends.launchers.launcher cimport block_spec, shared_limit_of
from batchla._backends.launchers.on_chip cimport OnChip, Team, spec_of
from batchla._backends.launchers.scratch cimport InScratch
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Arena, Call, Operand, ceil_div, int64, kA, kComplex64, kCooperative,
    kExpmDerivative, kPolar, kTensorCores, packed, size_of, steps_of,
)
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport Spec, blocks_per_matrix, kLaneTier, kNoTier, launch_cooperative

from batchla._backends.launchers.teams import EXPM_DERIVATIVE_TEAMS, EXPM_TEAMS, POLAR_TEAMS
from batchla._core.table import POLYNOMIAL_ROUTINES


cdef extern from "batchla/algorithms/polynomial/layout.hpp" nogil:
    int team_bytes "batchla::gpu::bytes_of<batchla::gpu::TeamAlgebraLayout>"(Spec spec)
    int block_bytes "batchla::gpu::bytes_of<batchla::gpu::BlockAlgebraLayout>"(Spec spec)


cdef extern from "batchla/algorithms/polynomial/memory.hpp" namespace "batchla::polynomial" nogil:
    int scratch_rows(int routine, int n)

cdef enum:
    FEW_MATRICES = 32  # These get small tiles, so that more blocks can share a product.


cdef class Polynomial(OnChip):
    """Only a lane takes a rectangle."""

    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return OnChip.group_bytes(self, spec) if spec.tier == kLaneTier else team_bytes(spec)

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
        cdef Team team = self.square_team(call.dtype, max(m, n))
        if m != n and team.lanes != 1:
            team.lanes = 0
        cdef Spec spec = spec_of(call, team, m, n)
        spec.width = n if call.routine in (kPolar, kExpmDerivative) else 0
        return self.fitted(spec, shared_limit)


cdef class BlockPolynomial(InScratch):
    """Up to FIXED_ROUTE_SIZE the batch changes nothing here, and so no bits."""

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef Spec spec = block_spec(call.routine, call.dtype, call.flags | kCooperative, 16)
        spec.rows, spec.cols = 64 if call.dtype >= kComplex64 else 128, 128
        cdef bint is_small = call.count <= FEW_MATRICES or size_of(call) <= FIXED_ROUTE_SIZE
        if is_small or block_bytes(spec) > shared_limit:
            spec.rows, spec.cols, spec.warps = 64, 64, 8
        if block_bytes(spec) > shared_limit:
            spec.cols = 32
        if steps_of(call) < size_of(call):
            spec.tier = kNoTier
        return spec

    cdef Operand room(self, const Call* call, int shared_limit, Arena* arena) noexcept nogil:
        cdef int n = size_of(call)
        return packed(arena, call, scratch_rows(call.routine, n), n, call.dtype)

    cdef int launch_in_room(self, Call call) except -1 nogil:
        call.flags |= kTensorCores if device_at(call.device).has_tensor_cores else 0
        cdef Spec spec = self.spec_for(&call, shared_limit_of(&call))
        cdef int n = size_of(&call)
        cdef int64 tiles = ceil_div(n, spec.rows) * ceil_div(n, spec.cols)
        size = blocks_per_matrix(&call, tiles if n > FIXED_ROUTE_SIZE else 1)
        return launch_cooperative(&spec, call, size, block_bytes(spec), 0)


LAUNCHERS = (
    Polynomial(["expm"], EXPM_TEAMS),
    Polynomial(["expm_derivative"], EXPM_DERIVATIVE_TEAMS),
    Polynomial(["polar", "nearest_rotation"], POLAR_TEAMS),
    BlockPolynomial(POLYNOMIAL_ROUTINES),
)
