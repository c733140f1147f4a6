"""What the launchers of batchla's kernels share."""

from libc.string cimport memset

from batchla._core.call cimport family_of, kA, kB, kBandFamily, kX, row_of, set_routine
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport kBlockTier, kernel_of, kNoTier, kWarp

from batchla._core.table import DTYPES, operands_of, routine_named


cdef Spec block_spec(int routine, int dtype, int flags, int warps) noexcept nogil:
    return Spec(
        kBlockTier, routine, row_of(routine).family, row_of(routine).task, dtype, flags, rows=0,
        cols=0, width=0, lanes=kWarp, warps=warps, rolled=0, splits=1, groups=1, blocks=0,
    )


cdef int shared_limit_of(const Call* call) except -1 nogil:
    return device_at(call.device).shared_limit


cdef class Launcher(Backend):
    """A back end that runs a call as one kernel."""

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        """Return the call's kernel on a GPU with so many bytes for a block. It may be kNoTier."""

    cdef const char* limit(self, const Call* call) except NULL nogil:
        if self.spec_for(call, shared_limit_of(call)).tier == kNoTier:
            return "it has no kernel for so large a matrix"
        return ""

    cdef int rehearse(self, const Call* call) except -1 nogil:
        return self.run(call)

    def kernel_for(
        self, dtype, routine, int flags, int rows, int cols, int rhs, int shared_limit, given=()
    ):
        """Return what `cubin` takes for a call on one matrix, or None. This needs no GPU.

        `given` names the inputs that the call has.
        """
        cdef Call call
        memset(&call, 0, sizeof(call))
        set_routine(&call, routine_named(routine), flags)
        call.dtype, call.count = DTYPES[dtype], 1
        call.operands[kA].rows, call.operands[kA].cols = rows, cols
        call.operands[kB].rows = cols if family_of(&call) == kBandFamily else rows
        call.operands[kB].cols = call.operands[kX].cols = rhs
        for i, name in enumerate(operands_of(routine)[0]):
            if name in given:
                call.operands[row_of(call.routine).inputs[<int>i].slot].data = <char*>&call
        cdef Spec spec = self.spec_for(&call, shared_limit)
        return kernel_of(spec) if routine in self.routines and spec.tier != kNoTier else None
