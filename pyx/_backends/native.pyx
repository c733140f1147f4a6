"""batchla's own GPU kernels: which tier of them takes a call."""

from cpython.ref cimport PyObject

from batchla._backends.base cimport Backend
from batchla._cuda cimport block_tier, team_tier
from batchla._record cimport (
    FIXED_ROUTE_SIZE, Call, int64, kColumnPivoting, kFactored, kHouseholder, kX, reads_b, size_of,
    steps_of,
)

import importlib

from batchla._cuda.libraries import load_library

cdef enum:
    # Products gain nothing with up to this many reflectors, or this many right-hand sides.
    ONE_PANEL = 32
    FEW_SIDES = 4

cdef PyObject* blocked_tier = NULL


cdef PyObject* blocked() except NULL nogil:
    """It is loaded at first use, because it needs cuBLAS."""
    global blocked_tier
    if blocked_tier == NULL:
        with gil:
            tier = importlib.import_module("batchla._blocked.backend").backend
            blocked_tier = <PyObject*>tier
    return blocked_tier


cdef bint wants_blocks(const Call* call) noexcept nogil:
    """Whether the blocked tier takes a call that does not fit on chip."""
    if not call.flags & kHouseholder or call.flags & kColumnPivoting:
        return False
    if call.flags & kFactored and reads_b(call.routine) and call.operands[kX].cols <= FEW_SIDES:
        return False
    return steps_of(call) > ONE_PANEL and size_of(call) > FIXED_ROUTE_SIZE


cdef class Native(Backend):
    def probe(self):
        load_library("nvrtc")

    cdef const char* refusal(self, const Call* call) except? NULL nogil:
        if team_tier.takes(call) or wants_blocks(call) or block_tier.takes(call):
            return NULL
        return "the matrix does not fit on chip"

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        if team_tier.takes(call):
            return 0
        if wants_blocks(call):
            return (<Backend>blocked()).scratch(call)
        return block_tier.scratch(call)

    cdef int run(self, const Call* call) except -1 nogil:
        if team_tier.takes(call):
            return team_tier.run(call)
        return (<Backend>blocked()).run(call) if wants_blocks(call) else block_tier.run(call)


backend = Native()
