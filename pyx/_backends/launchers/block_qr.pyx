"""Launches include/batchla/algorithms/qr/block.cuh, which takes matrices of any size."""

from batchla._backends.launchers.launcher cimport Launcher, block_spec, shared_limit_of
from batchla._core.call cimport (
    Arena, ceil_div, int64, itemsize, kA, kComplete, kFactored, kPanel, kRepairQr, kTau, kWork, kX,
    packed, power_of_two_from, reads_b, set_routine, steps_of, transposed, without_operands,
)
from batchla._runtime.launch cimport (
    LONGEST_GRID, Dim, Spec, kNoTier, kReductionBytes, kWarp, launch,
)
from batchla._runtime.memory cimport give_scratch, take_scratch

from batchla._core.table import QR_ROUTINES


cdef extern from "batchla/algorithms/qr/layout.hpp" namespace "batchla::gpu" nogil:
    enum:
        kBandDepth

    int64 column_stride(Spec spec, int64 rows)

cdef enum:
    MAX_THREADS = 256
    MIN_SPLITS = 4
    COLUMNS_PER_SUBGROUP = 4
    # With this many rows for each column, there are too few columns to give each warp its own.
    SLENDER = 8
    RHS_AT_ONCE = 32


cdef struct Plan:
    Spec spec
    int held, shared_bytes, shares


cdef int columns_held(const Call* call) noexcept nogil:
    if reads_b(call):
        return max(call.operands[kX].cols, 1)
    return max(steps_of(call) if call.flags & kFactored else call.operands[kA].cols,
               call.operands[kX].cols)


cdef Spec spec_for(const Call* call) noexcept nogil:
    cdef int rows = call.operands[kA].rows, cols = columns_held(call)
    cdef int64 splits = max(power_of_two_from(ceil_div(rows, kBandDepth)), <int64>MIN_SPLITS)
    cdef int64 threads = min(splits, <int64>MAX_THREADS)
    if splits > kWarp and rows // SLENDER >= cols:
        splits = threads
    else:
        splits = min(splits, <int64>kWarp)
        threads = splits * power_of_two_from(ceil_div(cols, COLUMNS_PER_SUBGROUP))
        threads = max(<int64>kWarp, min(threads, <int64>MAX_THREADS))
    cdef int flags = call.flags & ~(kComplete | kPanel)
    cdef Spec spec = block_spec(call.routine, call.dtype, flags, threads // kWarp)
    spec.splits = splits
    if reads_b(call) and not flags & kFactored:  # It applies Q only from stored factors.
        spec.tier = kNoTier
    return spec


cdef Plan lay_out(Call* call, Arena* arena, int shared_limit) noexcept nogil:
    """Give the call the scratch operands that it needs."""
    cdef Spec spec = spec_for(call)
    cdef int rows = call.operands[kA].rows, held = columns_held(call), shares = 1
    cdef int64 column_bytes = column_stride(spec, rows) * itemsize(call.dtype)
    cdef int room = (shared_limit - kReductionBytes) // column_bytes
    if reads_b(call):
        # A result that replaces the factors must be whole before any of it is stored.
        if room > 1 and call.operands[kX].data != call.operands[kA].data:
            held = min(held, room - 1, <int>RHS_AT_ONCE)
            shares = min(ceil_div(columns_held(call), held), <int64>LONGEST_GRID)
        held += 1  # For the reflector.
    room = min(room, held)
    call.operands[kWork] = transposed(packed(arena, call, held - room, rows, call.dtype))
    if call.operands[kTau].data == NULL:
        call.operands[kTau] = packed(arena, call, steps_of(call), 1, call.dtype)
    return Plan(spec, held, kReductionBytes + room * column_bytes, shares)


cdef int start(const Call* call, Plan plan) except -1 nogil:
    cdef Dim grid = Dim(call.count, plan.shares, 1), block = Dim(plan.spec.warps * kWarp, 1, 1)
    return launch(&plan.spec, call, grid, block, plan.shared_bytes, plan.held)


cdef class BlockQr(Launcher):
    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        return spec_for(call)

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef Call step = call[0]
        cdef Arena arena = Arena(NULL, 0)
        lay_out(&step, &arena, shared_limit_of(call))
        return arena.used

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Call step = call[0]
        cdef int64 nbytes = self.scratch(call)
        cdef Arena arena = Arena(NULL, 0)
        if nbytes:
            arena.start = take_scratch(call, nbytes)
        try:
            return start(&step, lay_out(&step, &arena, shared_limit_of(call)))
        finally:
            if arena.start:
                give_scratch(call, arena.start)


cdef int repair(const Call* call, Operand factors, Operand tau) except -1 nogil:
    """Factor the call's matrices afresh wherever a vendor's column-major factors may be wrong."""
    cdef Call step = without_operands(call)
    set_routine(&step, kRepairQr, 0)
    step.operands[kA], step.operands[kTau] = call.operands[kA], tau
    step.operands[kX] = step.operands[kWork] = factors
    return start(&step, Plan(spec_for(&step), factors.cols, kReductionBytes, 1))


launcher = BlockQr(QR_ROUTINES)
LAUNCHERS = (launcher,)
