"""Launches eigh and what is made from it, the SVD and least squares, on chip."""

from batchla._backends.launchers.on_chip cimport (
    FEW_COLUMNS, THREAD_BYTES, OnChip, Team, spec_of, width_for,
)
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, MAX_RHS, Call, ceil_div, int64, itemsize, kA, kB, kC, kComplete, kEigh,
    kFactored, kHermitianFunction, kOrthogonalize, kSpectrum, kTiled, kVectors, kX,
)
from batchla._runtime.launch cimport Spec, kLaneTier, kTeamTier

from batchla._backends.launchers.teams import (
    DERIVATIVE_TEAMS, EIGH_TEAMS, FUNCTION_TEAMS, LSTSQ_TEAMS, STEP_TEAMS, SVD_TEAMS,
)


cdef extern from "batchla/algorithms/eigh/layout.hpp" nogil:
    int eigh_bytes "batchla::gpu::bytes_of<batchla::gpu::EighLayout>"(Spec spec)
    int weigh_bytes "batchla::gpu::bytes_of<batchla::gpu::WeighLayout>"(Spec spec)


cdef extern from "batchla/algorithms/jacobi/layout.hpp" nogil:
    int jacobi_bytes "batchla::gpu::bytes_of<batchla::gpu::TeamJacobiLayout>"(Spec spec)

cdef enum:
    FEW_MATRICES = 128
    WIDE_EIGH_WARPS = 4
    WIDEST_PROOF = 8  # In warps.
    SHARED_SOLVE_BYTES = 256  # Of a row of U, and of the part of b that is on chip.


cdef class Eigh(OnChip):
    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return OnChip.group_bytes(self, spec) if spec.tier == kLaneTier else eigh_bytes(spec)

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int n = call.operands[kA].cols
        cdef Team team = self.square_team(call.dtype, n)
        # With SMs to spare, a wide team takes the least time.
        if team.lanes and n > FIXED_ROUTE_SIZE and call.count <= FEW_MATRICES:
            team.warps = max(team.warps, <int>WIDE_EIGH_WARPS)
        team.splits = team.lanes * team.warps
        if call.operands[kC].data:  # Only a first derivative has a kernel.
            team.lanes = 0
        cdef Spec spec = spec_of(call, team, n, n)
        if spec.tier == kTeamTier:
            layers = ceil_div(n, team.splits)
            spec.width = min(n, team.width // (layers * itemsize(call.dtype)))
        elif call.routine not in (kEigh, kHermitianFunction):
            spec.width = n
        return self.fitted(spec, shared_limit)


cdef class Weigh(OnChip):
    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return weigh_bytes(spec)


cdef class Svd(OnChip):
    """Only a lane makes a whole SVD or pseudoinverse."""

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int m = call.operands[kA].rows, n = call.operands[kA].cols
        cdef Team team = self.square_team(call.dtype, n)
        held = (<int64>m + n) * (n + 1) + (m * <int64>m // 4 if call.flags & kComplete else 0)
        team.lanes = team.lanes == 1 and held * itemsize(call.dtype) <= THREAD_BYTES
        cdef Spec spec = spec_of(call, team, m, n)
        if call.flags & kVectors:
            spec.width = m if call.flags & kComplete else n
        return self.fitted(spec, shared_limit)


cdef class Jacobi(OnChip):
    """Of its work, a lane takes only least squares with few right-hand sides."""

    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return OnChip.group_bytes(self, spec) if spec.tier == kLaneTier else jacobi_bytes(spec)

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int n = call.operands[kA].cols, size = n, rhs = call.operands[kX].cols
        cdef Team team = self.square_team(call.dtype, size)
        while team.lanes == 1 and (call.routine == kOrthogonalize or rhs > FEW_COLUMNS):
            size += 1
            team = self.square_team(call.dtype, size)
        # A full rank is mostly proved with no rotation, and then so wide a team is only in the way.
        cdef bint may_not_rotate = call.routine != kOrthogonalize and not call.flags & kSpectrum
        if call.flags & kFactored or may_not_rotate and team.warps > WIDEST_PROOF:
            team.lanes = 0
        cdef Spec spec = spec_of(call, team, call.operands[kA].rows, n)
        if call.routine != kOrthogonalize:
            spec.width = width_for(0, max(rhs, 1), MAX_RHS)
        return self.fitted(spec, shared_limit)


cdef class LeastSquares(OnChip):
    """Only a lane takes the whole of it."""

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int m = call.operands[kA].rows, n = call.operands[kA].cols, k = call.operands[kB].cols
        cdef Team team = self.square_team(call.dtype, n)
        cdef int64 held = <int64>(m + 1) * (n + k + 1) * itemsize(call.dtype)
        if not (0 < n <= m and 0 < k <= FEW_COLUMNS and held <= team.width):
            team.lanes = 0
        cdef Spec spec = spec_of(call, team, m, n)
        spec.width = k
        return self.fitted(spec, shared_limit)


cdef class SharedSolve(OnChip):
    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int steps = call.operands[kA].cols, item = itemsize(call.dtype)
        cdef Team team = Team(steps * item <= SHARED_SOLVE_BYTES, 1, 0, 0, 1)
        cdef Spec spec = spec_of(call, team, SHARED_SOLVE_BYTES // item, steps)
        spec.flags |= kTiled
        return self.fitted(spec, shared_limit)


LAUNCHERS = (
    Eigh(["eigh"], EIGH_TEAMS),
    Eigh(["generalized_eigh", "hermitian_function"], FUNCTION_TEAMS),
    Eigh(["function_derivative", "skew_solve"], DERIVATIVE_TEAMS),
    Weigh(["weigh"], STEP_TEAMS),
    Svd(["svd", "pinv"], SVD_TEAMS),
    Jacobi(["orthogonalize", "truncated_solve"], SVD_TEAMS),
    LeastSquares(["lstsq"], LSTSQ_TEAMS),
    SharedSolve(["shared_solve"], {}),
)
