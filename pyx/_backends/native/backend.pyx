"""batchla's own GPU kernels: which tier of them takes a call."""

from cpython.ref cimport PyObject

from batchla._core.backend cimport Backend
from batchla._backends.launchers cimport block_qr, few_rhs, block_jacobi, on_chip
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, int64, is_spectral, kA, kColumnPivoting, kFactor, kFactored,
    kHouseholder, kPanel, kPositive, kX, reads_b, size_of, steps_of,
)

import importlib

from batchla._runtime.libraries import load_library

cdef enum:
    NO_TIER, ON_CHIP, STREAMED, JACOBI, BLOCK_QR, BLOCKED
    ONE_PANEL = 32  # Products gain nothing with up to this many reflectors.

cdef PyObject* blocked_tier = NULL


cdef int load_blocked() except -1 with gil:
    global blocked_tier
    tier = importlib.import_module("batchla._backends.native.blocked").backend
    blocked_tier = <PyObject*>tier


cdef PyObject* blocked() except NULL nogil:
    """It is loaded at first use, because it needs cuBLAS."""
    if blocked_tier == NULL:
        load_blocked()
    return blocked_tier


cdef int qr_tier(const Call* call) noexcept nogil:
    cdef bint few = call.flags & kFactored and reads_b(call.routine)
    few &= call.operands[kX].cols <= few_rhs.FEW_RHS
    if steps_of(call) > ONE_PANEL and size_of(call) > FIXED_ROUTE_SIZE:
        if not few and not call.flags & kColumnPivoting:
            return BLOCKED
    return BLOCK_QR if block_qr.takes(call) else NO_TIER


cdef bint has_lu_panels(Call call) except -1 nogil:
    call.routine, call.flags, call.operands[kA].cols = kFactor, kPanel, on_chip.NARROWEST_PANEL
    return on_chip.takes(&call)


cdef int tier_of(const Call* call) except -1 nogil:
    if on_chip.takes(call):
        return ON_CHIP
    if call.flags & kHouseholder:
        return qr_tier(call)
    if is_spectral(call.flags):
        return JACOBI if block_jacobi.takes(call) else NO_TIER
    if few_rhs.takes(call):
        return STREAMED
    return BLOCKED if call.flags & (kFactored | kPositive) or has_lu_panels(call[0]) else NO_TIER


cdef class Native(Backend):
    def probe(self):
        load_library("nvrtc")

    cdef const char* refusal(self, const Call* call) except NULL nogil:
        if tier_of(call) == NO_TIER:
            return "it has no kernel for so large a matrix"
        return ""

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef int tier = tier_of(call)
        if tier == BLOCKED:
            return (<Backend>blocked()).scratch(call)
        if tier == JACOBI:
            return block_jacobi.scratch(call)
        return block_qr.scratch(call) if tier == BLOCK_QR else 0

    cdef int run(self, const Call* call) except -1 nogil:
        cdef int tier = tier_of(call)
        if tier == ON_CHIP:
            return on_chip.run(call)
        if tier == STREAMED:
            return few_rhs.run(call)
        if tier == JACOBI:
            return block_jacobi.run(call)
        return block_qr.run(call) if tier == BLOCK_QR else (<Backend>blocked()).run(call)


backend = Native()
