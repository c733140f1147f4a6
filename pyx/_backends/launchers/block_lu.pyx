"""Launches the LU family's kernels of the block tier that are steps of other factorizations."""

from batchla._backends.launchers.factorizations cimport NARROWEST_PANEL
from batchla._backends.launchers.launcher cimport block_spec, shared_limit_of
from batchla._core.call cimport (
    bytes_of, ceil_div, int64, itemsize, kA, kExchangeRows, kLuFactor, kPanel, kPivots, kPrior,
    kRepairLu, kRightPart, kWork, kX,
)
from batchla._runtime.launch cimport LONGEST_GRID, Dim, kernel_of, kReductionBytes, kWarp, launch

cdef enum:
    WARPS = 8
    PANEL_WARPS = 32
    EXCHANGE_BYTES = 512  # Of each row, for one block.


cdef Spec exchange_spec(int dtype) noexcept nogil:
    cdef Spec spec = block_spec(kExchangeRows, dtype, 0, WARPS)
    spec.width = EXCHANGE_BYTES // itemsize(dtype)
    return spec


cdef Spec panel_spec(int dtype) noexcept nogil:
    cdef int warps = <int>PANEL_WARPS // (2 if itemsize(dtype) > 8 else 1)
    cdef Spec spec = block_spec(kLuFactor, dtype, kPanel, warps)
    spec.cols, spec.splits = NARROWEST_PANEL, warps * kWarp
    return spec


def kernels_for(int dtype):
    repair = block_spec(kRepairLu, dtype, 0, WARPS)
    return [kernel_of(exchange_spec(dtype)), kernel_of(panel_spec(dtype)), kernel_of(repair)]


cdef int factor_panel(Call call, Operand room) except -1 nogil:
    """For a panel that no team holds. It uses the room only if shared memory is too small."""
    cdef Spec spec = panel_spec(call.dtype)
    cdef int64 nbytes = kReductionBytes + bytes_of(call.operands[kA])
    if nbytes > shared_limit_of(&call):
        call.operands[kWork], nbytes = room, kReductionBytes
    return launch(&spec, &call, Dim(call.count, 1, 1), Dim(spec.splits, 1, 1), nbytes, 0)


cdef int exchange_rows(const Call* call, int offset) except -1 nogil:
    """See include/batchla/algorithms/lu/block_exchange.cuh."""
    cdef Spec spec = exchange_spec(call.dtype)
    cdef int64 cols = call.operands[kX].cols + call.operands[kRightPart].cols
    cdef Dim grid = Dim(call.count, max(1, min(ceil_div(cols, spec.width), <int64>LONGEST_GRID)), 1)
    return launch(&spec, call, grid, Dim(WARPS * kWarp, 1, 1), 0, offset)


cdef int repair(
    const Call* call, Operand factors, Operand pivots, Operand info, bint verify
) except -1 nogil:
    """Factor the call's matrices afresh wherever a vendor's factors may be wrong."""
    cdef Spec spec = block_spec(kRepairLu, call.dtype, 0, WARPS)
    cdef Call step = call[0]
    step.operands[kX], step.operands[kPivots], step.operands[kPrior] = factors, pivots, info
    cdef Dim grid = Dim(call.count, 1, 1), block = Dim(WARPS * kWarp, 1, 1)
    return launch(&spec, &step, grid, block, repair_bytes(spec, verify), verify)
