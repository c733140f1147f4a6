"""Launches the matrix product, by teams or by blocks."""

from libc.limits cimport INT_MAX
from libc.stdlib cimport llabs

from batchla._backends.launchers.launcher cimport Launcher, block_spec, shared_limit_of
from batchla._backends.launchers.on_chip cimport OnChip, Team, spec_of
from batchla._core.call cimport (
    Call, Operand, ceil_div, int64, itemsize, kA, kB, kColumnMajorA, kColumnMajorB, kComplex64,
    kTensorCores, kTiled, power_of_two_from, size_of,
)
from batchla._runtime.driver cimport device_at
from batchla._runtime.launch cimport LONGEST_GRID, Dim, Spec, kNoTier, kWarp, launch


cdef extern from "batchla/algorithms/product/layout.hpp" nogil:
    int product_bytes "batchla::gpu::bytes_of<batchla::gpu::ProductLayout>"(Spec spec)


cdef extern from "batchla/simt/block_product_layout.hpp" nogil:
    int block_bytes "batchla::gpu::bytes_of<batchla::gpu::BlockProductLayout>"(Spec spec)

cdef enum:
    LARGEST_EXACT = 96
    MAX_WARPS = 8
    # A team has a thread for each so many bytes of its matrices, and past one warp for twice that.
    THREAD_SHARE = 256
    # With SMs to spare, a wider team takes less time. It has the same bits.
    FEW_MATRICES = 128
    WIDENING = 4
    # A tiled kernel is compiled for the exact value of an extent up to this. It cuts longer ones.
    LONGEST_UNCUT = 16
    TILE_BYTES = 8192
    LONGEST_BLOCK_SUM = 4096  # A block adds its terms in order, and a team in runs.


cdef int64 bytes_on_chip(const int* extents, int dtype) noexcept nogil:
    cdef int64 m = extents[0], n = extents[1], k = extents[2]
    return max(m * n + n * k, m * k) * itemsize(dtype)


cdef void cut_to_tile(int* extents, int dtype) noexcept nogil:
    """Make the long extents powers of two, and halve the longest until a warp can hold them."""
    cdef int i, longest
    for i in range(3):
        if extents[i] > LONGEST_UNCUT:
            extents[i] = power_of_two_from(min(extents[i], <int>TILE_BYTES))
    while bytes_on_chip(extents, dtype) > TILE_BYTES:
        longest = 0 if extents[0] > extents[2] else 2
        extents[1 if extents[1] >= extents[longest] else longest] //= 2


cdef class Product(OnChip):
    cdef int group_bytes(self, Spec spec) noexcept nogil:
        return product_bytes(spec)

    cdef Spec spec_with(self, const Call* call, const int* extents, int threads) noexcept nogil:
        cdef Team team = Team(min(threads, <int>kWarp), ceil_div(threads, kWarp), 0, 0, 1)
        cdef Spec spec = spec_of(call, team, extents[0], extents[1])
        spec.width = extents[2]
        return spec

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef int[3] extents = [
            call.operands[kA].rows, call.operands[kA].cols, call.operands[kB].cols
        ]
        cdef Spec spec
        cdef int threads
        if size_of(call) <= LARGEST_EXACT:
            threads = power_of_two_from(bytes_on_chip(extents, call.dtype) // THREAD_SHARE)
            if call.count <= FEW_MATRICES and threads >= kWarp:
                threads *= WIDENING
            elif threads > kWarp:
                threads //= 2
            spec = self.spec_with(call, extents, min(threads, MAX_WARPS * kWarp))
            spec = self.fitted(spec, shared_limit)
            if spec.tier != kNoTier:
                return spec
        cut_to_tile(extents, call.dtype)
        spec = self.spec_with(call, extents, kWarp)
        spec.flags |= kTiled
        return self.fitted(spec, shared_limit)

    cdef int64 shares(self, const Call* call, Spec spec, int64 blocks) except -1 nogil:
        cdef int64 down = ceil_div(call.operands[kA].rows, spec.rows)
        return min(down * ceil_div(call.operands[kB].cols, spec.width), <int64>LONGEST_GRID)


cdef bint is_column_major(Operand x) noexcept nogil:
    return llabs(x.row_stride) < llabs(x.col_stride)


cdef class BlockProduct(Launcher):
    """It takes what is too large for a team, unless its tiles would be mostly empty."""

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef Operand a = call.operands[kA], b = call.operands[kB]
        cdef Spec spec = block_spec(call.routine, call.dtype, call.flags, MAX_WARPS)
        spec.flags |= kColumnMajorA if is_column_major(a) else 0
        spec.flags |= kColumnMajorB if is_column_major(b) else 0
        spec.rows, spec.cols, spec.blocks = 64 if call.dtype >= kComplex64 else 128, 64, 2
        if block_bytes(spec) > shared_limit:
            spec.rows, spec.cols = 64, 32
        cdef bint is_slender = min(a.rows, b.cols) <= kWarp or a.cols <= LONGEST_UNCUT
        if size_of(call) <= LARGEST_EXACT or is_slender or a.cols > LONGEST_BLOCK_SUM:
            spec.tier = kNoTier
        return spec

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Spec spec = self.spec_for(call, shared_limit_of(call))
        spec.flags |= kTensorCores if device_at(call.device).has_tensor_cores else 0
        cdef int64 jobs = call.count * ceil_div(call.operands[kA].rows, spec.rows)
        jobs *= ceil_div(call.operands[kB].cols, spec.cols)
        cdef Dim grid = Dim(min(jobs, <int64>INT_MAX), 1, 1), block = Dim(spec.warps * kWarp, 1, 1)
        return launch(&spec, call, grid, block, block_bytes(spec), 0)


LAUNCHERS = BlockProduct(["product"]), Product(["product"], {})
