"""Launches the LU family's kernels of the block tier that serve other back ends' factorizations."""

from batchla._backends.launchers.launcher cimport block_spec
from batchla._core.call cimport (
    ceil_div, int64, itemsize, kExchangeRows, kPivots, kPrior, kRepairLu, kRightPart, kX,
)
from batchla._runtime.launch cimport LONGEST_GRID, Dim, kernel_of, kWarp, launch

cdef enum:
    WARPS = 8
    EXCHANGE_BYTES = 512  # Of each row, for one block.


cdef Spec exchange_spec(int dtype) noexcept nogil:
    cdef Spec spec = block_spec(kExchangeRows, dtype, 0, WARPS)
    spec.width = EXCHANGE_BYTES // itemsize(dtype)
    return spec


def kernels_for(int dtype):
    return [kernel_of(exchange_spec(dtype)), kernel_of(block_spec(kRepairLu, dtype, 0, WARPS))]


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
