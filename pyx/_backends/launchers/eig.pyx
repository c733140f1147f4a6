"""Launches the general eigenproblems, in shared memory or else in scratch memory."""

from libc.limits cimport INT_MAX

from batchla._backends.launchers.launcher cimport block_spec, shared_limit_of
from batchla._backends.launchers.on_chip cimport OnChip, Team, spec_of
from batchla._backends.launchers.scratch cimport InScratch
from batchla._core.call cimport Arena, Call, Operand, int64, kA, kVectors, packed, power_of_two_from
from batchla._runtime.launch cimport Dim, Spec, kNoTier, kWarp, launch

from batchla._backends.launchers.teams import EIG_TEAMS, EIGVALS_TEAMS


cdef extern from "batchla/algorithms/eig/layout.hpp" nogil:
    int eig_bytes "batchla::gpu::bytes_of<batchla::gpu::EigLayout>"(Spec spec)
    int64 eig_elements "batchla::eig_elements"(int n, int flags)

cdef enum:
    MOST_WARPS = 16


cdef class Eig(OnChip):
    cdef int flags

    def __init__(self, routines, teams, flags):
        """It takes the calls that have vectors just if the flags do."""
        super().__init__(routines, teams)
        self.flags = flags

    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return eig_bytes(spec)

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int n = call.operands[kA].rows
        cdef Team team = self.square_team(call.dtype, n)
        team.splits = team.lanes * team.warps
        if (call.flags ^ self.flags) & kVectors:
            team.lanes = 0
        return self.fitted(spec_of(call, team, n, n), shared_limit)


cdef class BlockEig(InScratch):
    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int n = call.operands[kA].rows
        cdef int warps = min(power_of_two_from(n) // kWarp, <int>MOST_WARPS)
        cdef Spec spec = block_spec(call.routine, call.dtype, call.flags, max(warps, 2))
        spec.splits = spec.warps * kWarp
        if eig_elements(n, call.flags) > INT_MAX:
            spec.tier = kNoTier
        return spec

    cdef Operand room(self, const Call* call, int shared_limit, Arena* arena) noexcept nogil:
        return packed(arena, call, eig_elements(call.operands[kA].rows, call.flags), 1, call.dtype)

    cdef int launch_in_room(self, Call call) except -1 nogil:
        cdef Spec spec = self.spec_for(&call, shared_limit_of(&call))
        grid, block = Dim(call.count, 1, 1), Dim(spec.splits, 1, 1)
        return launch(&spec, &call, grid, block, eig_bytes(spec), 0)


in_scratch = BlockEig(["eig", "schur", "repair_eig"])
LAUNCHERS = Eig(["eig", "schur"], EIG_TEAMS, kVectors), Eig(["eig"], EIGVALS_TEAMS, 0), in_scratch
