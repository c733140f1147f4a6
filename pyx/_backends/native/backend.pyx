"""batchla's own GPU kernels: which tier of them takes a call."""

from cpython.ref cimport PyObject
from libcpp.vector cimport vector

from batchla._backends.launchers.few_rhs cimport FEW_RHS
from batchla._core.backend cimport Backend
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, int64, is_qr, kColumnPivoting, kFactored, kX, reads_b, size_of,
    steps_of,
)
from batchla._plans cimport recipe, tall

import importlib

from batchla._core.table import FACTORIZATION_ROUTINES, ROUTINES
from batchla._runtime.libraries import load_library

cdef enum:
    ONE_PANEL = 32  # Products gain nothing with up to this many reflectors.

ctypedef PyObject* Tier


cdef bint gains_from_panels(const Call* qr) noexcept nogil:
    if qr.flags & kFactored and reads_b(qr) and qr.operands[kX].cols <= FEW_RHS:
        return False
    cdef bint large = steps_of(qr) > ONE_PANEL and size_of(qr) > FIXED_ROUTE_SIZE
    return large and not qr.flags & kColumnPivoting


cdef class BlockedTier(Backend):
    """Stands for blocked.pyx, which is loaded at first use because it needs cuBLAS."""

    cdef Backend loaded

    cdef int load(self) except -1 nogil:
        if self.loaded is None:
            with gil:
                self.loaded = importlib.import_module("batchla._backends.native.blocked").backend
        return 0

    cdef const char* limit(self, const Call* call) except NULL nogil:
        if is_qr(call) and not gains_from_panels(call):
            return "it gains nothing from panels"
        return ""

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        self.load()
        return self.loaded.scratch(call)

    cdef int run(self, const Call* call) except -1 nogil:
        self.load()
        return self.loaded.run(call)


cdef class Native(Backend):
    """Gives a call to the first of `tiers` that takes it."""

    cdef readonly tuple tiers
    cdef vector[vector[Tier]] candidates  # By routine.

    def __init__(self, *tiers):
        super().__init__([name for tier in tiers for name in tier.routines])
        self.tiers = tiers
        self.candidates.resize(len(ROUTINES))
        for tier in tiers:
            for name in tier.routines:
                self.candidates[ROUTINES[name]].push_back(<Tier>tier)

    def probe(self):
        load_library("nvrtc")

    cdef Tier tier_of(self, const Call* call) except? NULL nogil:
        cdef size_t i
        for i in range(self.candidates[call.routine].size()):
            if (<Backend>self.candidates[call.routine][i]).takes(call):
                return self.candidates[call.routine][i]
        return NULL

    cdef const char* limit(self, const Call* call) except NULL nogil:
        if self.tier_of(call) == NULL:
            return "it has no kernel for so large a matrix"
        return ""

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef Tier tier = self.tier_of(call)
        return (<Backend>tier).scratch(call)

    cdef int rehearse(self, const Call* call) except -1 nogil:
        cdef Tier tier = self.tier_of(call)
        return (<Backend>tier).rehearse(call)

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Tier tier = self.tier_of(call)
        return (<Backend>tier).run(call)


cdef class TallQr(Backend):
    """Runs a recipe, whose steps go to the other tiers, or for a long stack back to this one."""

    cdef const char* limit(self, const Call* call) except NULL nogil:
        return "" if tall.is_very_tall(call) else "it is not tall enough"

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        return recipe.scratch(tall.plan_tall_qr, call, native)

    cdef int rehearse(self, const Call* call) except -1 nogil:
        return self.run(call)

    cdef int run(self, const Call* call) except -1 nogil:
        return recipe.run(tall.plan_tall_qr, call, native)


def launchers(*modules):
    return [
        launcher
        for name in modules
        for launcher in importlib.import_module(f"batchla._backends.launchers.{name}").LAUNCHERS
    ]


cdef Backend native = Native(
    TallQr(["qr_factor", "form_q", "form_r"]),
    *launchers("slender", "tiled_factorizations", "factorizations", "few_rhs"),
    *launchers("iterations", "large_eigh", "products", "polynomials"),
    *launchers("eig", "bands", "conditioned"),
    BlockedTier(FACTORIZATION_ROUTINES),
    *launchers("block_qr", "block_jacobi"),
)
backend = native
