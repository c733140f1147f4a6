"""Launches the QR kernels of include/batchla/block/, which take matrices of any size."""

from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport (
    LONGEST_GRID, Dim, column_stride, kBandDepth, kReductionBytes, kWarp, launch,
)
from batchla._runtime.memory cimport give_scratch, take_scratch
from batchla._core.call cimport (
    Arena, ceil_div, itemsize, kA, kComplete, kFactored, kHouseholder, kRepairQr, kPanel, kTau, kX, kZ,
    packed, power_of_two_from, reads_b, steps_of, transposed, without_operands,
)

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


cdef bint takes(const Call* call) noexcept nogil:
    """It applies Q only from stored factors."""
    return call.flags & kHouseholder and (call.flags & kFactored or not reads_b(call.routine))


cdef int columns_held(const Call* call) noexcept nogil:
    if reads_b(call.routine):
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
    return Spec(
        call.dtype, call.routine, call.flags & ~(kComplete | kPanel), rows=0, cols=0, width=0,
        lanes=kWarp, warps=threads // kWarp, turns=0, splits=splits, groups=1,
    )


cdef Plan lay_out(Call* call, Arena* arena, int shared_limit) noexcept nogil:
    """Give the call the scratch operands that it needs."""
    cdef Spec spec = spec_for(call)
    cdef int rows = call.operands[kA].rows, held = columns_held(call), shares = 1
    cdef int64 column_bytes = column_stride(spec, rows) * itemsize(call.dtype)
    cdef int room = (shared_limit - kReductionBytes) // column_bytes
    if reads_b(call.routine):
        # A result that replaces the factors must be whole before any of it is stored.
        if room > 1 and call.operands[kX].data != call.operands[kA].data:
            held = min(held, room - 1, <int>RHS_AT_ONCE)
            shares = min(ceil_div(columns_held(call), held), <int64>LONGEST_GRID)
        held += 1  # For the reflector.
    room = min(room, held)
    call.operands[kZ] = transposed(packed(arena, call, held - room, rows, call.dtype))
    if call.operands[kTau].data == NULL:
        call.operands[kTau] = packed(arena, call, steps_of(call), 1, call.dtype)
    return Plan(spec, held, kReductionBytes + room * column_bytes, shares)


cdef int start(const Call* call, Plan plan) except -1 nogil:
    cdef Dim grid = Dim(call.count, plan.shares, 1), block = Dim(plan.spec.warps * kWarp, 1, 1)
    return launch(&plan.spec, call, grid, block, plan.shared_bytes, plan.held)


cdef int64 scratch(const Call* call) except -1 nogil:
    cdef Call step = call[0]
    cdef Arena arena = Arena(NULL, 0)
    lay_out(&step, &arena, device_at(call.device).shared_limit)
    return arena.used


cdef int run(const Call* call) except -1 nogil:
    cdef Call step = call[0]
    cdef int64 nbytes = scratch(call)
    cdef Arena arena = Arena(NULL, 0)
    if nbytes:
        arena.start = take_scratch(call, nbytes)
    try:
        return start(&step, lay_out(&step, &arena, device_at(call.device).shared_limit))
    finally:
        if arena.start:
            give_scratch(call, arena.start)


cdef int repair(const Call* call, Operand factors, Operand tau) except -1 nogil:
    """Factor the call's matrices afresh wherever a vendor's column-major factors may be wrong."""
    cdef Call step = without_operands(call)
    step.routine, step.flags = kRepairQr, kHouseholder
    step.operands[kA], step.operands[kTau] = call.operands[kA], tau
    step.operands[kX] = step.operands[kZ] = factors
    return start(&step, Plan(spec_for(&step), factors.cols, kReductionBytes, 1))
