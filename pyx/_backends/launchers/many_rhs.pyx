"""Launches include/batchla/algorithms/substitution/block_many_rhs.cuh."""

from batchla._backends.launchers.launcher cimport block_spec
from batchla._core.call cimport (
    backwards, ceil_div, int64, kA, kComplex128, kFloat32, kSubstitute, kTau, kTauDiagonal, kUpper,
    kX, transposed,
)
from batchla._runtime.launch cimport LONGEST_GRID, Dim, Spec, kernel_of, kWarp, launch


cdef extern from "batchla/algorithms/substitution/layout.hpp" nogil:
    int many_rhs_bytes "batchla::gpu::bytes_of<batchla::gpu::ManyRhsLayout>"(Spec spec)

cdef enum:
    SMALL_ORDER = 32
    LARGE_ORDER = 64


cdef int largest_order(int dtype) noexcept nogil:
    return SMALL_ORDER if dtype == kComplex128 else LARGE_ORDER


cdef Spec spec_for(int dtype, int order, bint with_tau) noexcept nogil:
    cdef int flags = kTauDiagonal if with_tau else 0
    cdef Spec spec = block_spec(kSubstitute, dtype, flags, 4 if dtype == kFloat32 else 2)
    spec.cols = SMALL_ORDER if order <= SMALL_ORDER else LARGE_ORDER
    return spec


def kernels_for(int dtype):
    return [kernel_of(spec_for(dtype, SMALL_ORDER, True))]


cdef int substitute(Call call, Operand a, Operand x, int flags, Operand tau) except -1 nogil:
    """Overwrite x over the call's batch. An upper triangle is a lower one read backwards."""
    cdef Spec spec = spec_for(call.dtype, a.rows, tau.data != NULL)
    cdef int threads = spec.warps * kWarp
    if flags & kUpper:
        a, x, tau = transposed(backwards(transposed(backwards(a)))), backwards(x), backwards(tau)
    call.flags, call.operands[kA], call.operands[kX], call.operands[kTau] = flags, a, x, tau
    cdef Dim grid = Dim(call.count, min(ceil_div(x.cols, threads), <int64>LONGEST_GRID), 1)
    return launch(&spec, &call, grid, Dim(threads, 1, 1), many_rhs_bytes(spec), 0)
