"""Launches LU with a condition estimate, in the lane and team tiers."""

from batchla._backends.launchers.on_chip cimport OnChip, spec_of, width_for
from batchla._core.call cimport Call, kA, kX, solves
from batchla._runtime.launch cimport Spec, kNoTier

from batchla._backends.launchers.teams import CONDITION_TEAMS


cdef extern from "batchla/algorithms/condition/layout.hpp" namespace "batchla::gpu" nogil:
    int conditioned_bytes(Spec spec)


cdef class Conditioned(OnChip):
    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return conditioned_bytes(spec)

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int n = call.operands[kA].rows
        team = self.square_team(call.dtype, n)
        cdef Spec spec = spec_of(call, team, n, n)
        if spec.tier != kNoTier and solves(call):
            spec.width = width_for(n, call.operands[kX].cols, team.width)
            while spec.width > 1 and self.group_bytes(spec) > shared_limit:
                spec.width //= 2
        return self.fitted(spec, shared_limit)


LAUNCHERS = (Conditioned(["rcond", "conditioned_solve", "conditioned_invert"], CONDITION_TEAMS),)
