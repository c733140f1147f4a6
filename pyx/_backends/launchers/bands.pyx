"""Launches the tridiagonal and banded solves. See include/batchla/algorithms/band/."""

from libc.limits cimport INT_MAX

from batchla._backends.launchers.launcher cimport Launcher, block_spec, shared_limit_of
from batchla._backends.launchers.scratch cimport InScratch
from batchla._core.band cimport Shape, shape_of
from batchla._core.call cimport (
    Arena, Call, Operand, ceil_div, int64, itemsize, kB, kPrior, kWork, packed, power_of_two_from,
    reserve,
)
from batchla._runtime.driver cimport check, cu
from batchla._runtime.launch cimport (
    Dim, Spec, kLaneTier, kNoTier, kReductionBytes, kTreeTier, kWarp, launch,
)
from batchla._runtime.memory cimport give_scratch, take_scratch


cdef extern from "batchla/algorithms/band/layout.hpp" namespace "batchla::gpu" nogil:
    const int kFanIn
    int sweep_bytes "batchla::gpu::bytes_of<batchla::gpu::SweepLayout>"(Spec spec)
    int64 checkpoint_elements(Spec spec, int n)
    int64 tree_threads(int width, int n, int64 span)
    int64 tree_elements(int width, int n)

cdef enum:
    FRONT_BYTES = 1000  # What a sweep's thread may hold in registers.
    CHUNK_STEP = 8
    LONGEST_CHUNK = 32
    TREE_WARPS = 4
    WIDEST_TREE = 4
    MOST_TREE_BYTES = 1 << 29  # For the sides of one system, which no chunk can part.
    MOST_WIDE_WARPS = 8


cdef class Sweep(Launcher):
    # The most shared memory for whole systems, for each warp that moves those, and for chunks.
    cdef public int whole_bytes, warp_bytes, chunked_bytes, chunked_warps

    def __init__(self, routines):
        super().__init__(routines)
        self.whole_bytes, self.warp_bytes, self.chunked_bytes = 72 << 10, 10 << 10, 56 << 10
        self.chunked_warps = 4

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef Shape shape = shape_of(call[0])
        cdef Spec spec = block_spec(call.routine, call.dtype, 0, 1)
        spec.rows, spec.cols, spec.rolled, spec.tier = shape.below, shape.width, 1, kNoTier
        if (shape.below + 1LL) * (shape.width + 2) * itemsize(call.dtype) > FRONT_BYTES:
            return spec
        spec.width = ceil_div(min(shape.n, 1024), CHUNK_STEP) * CHUNK_STEP
        if sweep_bytes(spec) <= min(self.whole_bytes, shared_limit):
            spec.warps = min(power_of_two_from(ceil_div(sweep_bytes(spec), self.warp_bytes)), 4)
        else:
            spec.rolled, spec.warps, spec.width = 2, self.chunked_warps, LONGEST_CHUNK
            while spec.width > CHUNK_STEP and sweep_bytes(spec) > self.chunked_bytes:
                spec.width //= 2
        if sweep_bytes(spec) <= shared_limit:
            spec.tier = kLaneTier
        return spec

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef Shape shape = shape_of(call[0])
        cdef int64 each = checkpoint_elements(self.spec_for(call, shared_limit_of(call)), shape.n)
        return ceil_div(shape.items, kWarp) * each * itemsize(call.dtype)

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Spec spec = self.spec_for(call, shared_limit_of(call))
        cdef Call step = call[0]
        cdef int64 nbytes = self.scratch(call)
        step.operands[kWork].data = take_scratch(call, nbytes) if nbytes else NULL
        try:
            grid = Dim(ceil_div(shape_of(step).items, kWarp), 1, 1)
            return launch(&spec, &step, grid, Dim(spec.warps * kWarp, 1, 1), sweep_bytes(spec), 0)
        finally:
            if nbytes:
                give_scratch(call, step.operands[kWork].data)


cdef class Tree(Launcher):
    """A sweep follows, for the items that it has marked."""

    cdef Sweep sweep
    cdef public int shortest, most_items

    def __init__(self, sweep):
        super().__init__(sweep.routines)
        self.sweep, self.shortest, self.most_items = sweep, 512, 1024

    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef Shape shape = shape_of(call[0])
        cdef Spec spec = block_spec(call.routine, call.dtype, 0, TREE_WARPS)
        spec.rows, spec.cols, spec.tier = shape.below, max(shape.width, 1), kNoTier
        cdef int sides = call.operands[kB].cols
        if shape.n < self.shortest or shape.items > self.most_items or shape.width > WIDEST_TREE:
            return spec
        cdef int64 nbytes = sides * tree_elements(spec.cols, shape.n) * itemsize(call.dtype)
        if sides == 1 or 0 < nbytes <= MOST_TREE_BYTES:
            spec.tier = kTreeTier
        return spec

    cdef int64 lay_out(self, Call* call, char* memory) noexcept nogil:
        cdef Shape shape = shape_of(call[0])
        cdef Arena arena = Arena(memory, 0)
        cdef int64 each = tree_elements(max(shape.width, 1), shape.n) * itemsize(call.dtype)
        call.operands[kPrior].data = reserve(&arena, shape.items * sizeof(int))
        call.operands[kWork].data = reserve(&arena, shape.items * each)
        call.operands[kWork].batch_stride[0] = each
        return arena.used

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef Call step = call[0]
        return self.lay_out(&step, NULL) + self.sweep.scratch(call)

    cdef int launch_level(self, Spec spec, const Call* call, int span, int way) except -1 nogil:
        cdef Shape shape = shape_of(call[0])
        cdef int64 each = tree_threads(spec.cols, shape.n, span)
        cdef Dim block = Dim(spec.warps * kWarp, 1, 1)
        cdef Dim grid = Dim(ceil_div(shape.items * max(each, <int64>block.x), block.x), 1, 1)
        return launch(&spec, call, grid, block, 0, way * span)

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Spec spec = self.spec_for(call, 0)
        cdef Shape shape = shape_of(call[0])
        cdef Call step = call[0]
        cdef char* memory = take_scratch(call, self.lay_out(&step, NULL))
        cdef int64 span = 1
        try:
            self.lay_out(&step, memory)
            check(cu.cuMemsetD8Async(<size_t>memory, 0, shape.items * sizeof(int), call.stream))
            self.launch_level(spec, &step, span, 1)
            while tree_threads(spec.cols, shape.n, span) > spec.warps * kWarp:
                span *= kFanIn
                self.launch_level(spec, &step, span, 1)
            while span > 1:
                span //= kFanIn
                self.launch_level(spec, &step, span, -1)
            return self.sweep.run(&step)
        finally:
            give_scratch(call, memory)


cdef class Wide(InScratch):
    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil:
        cdef Shape shape = shape_of(call[0])
        cdef int64 step = (shape.below + 1LL) * (shape.width + call.operands[kB].cols)
        cdef int warps = min(power_of_two_from(step // (4 * kWarp)), <int64>MOST_WIDE_WARPS)
        cdef Spec spec = block_spec(call.routine, call.dtype, 0, warps)
        spec.splits = warps * kWarp
        if step > INT_MAX:
            spec.tier = kNoTier
        return spec

    cdef Operand room(self, const Call* call, int shared_limit, Arena* arena) noexcept nogil:
        cdef Shape shape = shape_of(call[0])
        return packed(arena, call, shape.n, shape.below + shape.width + 1, call.dtype)

    cdef int launch_in_room(self, Call call) except -1 nogil:
        cdef Spec spec = self.spec_for(&call, 0)
        grid, block = Dim(call.count, 1, 1), Dim(spec.splits, 1, 1)
        return launch(&spec, &call, grid, block, kReductionBytes, 0)


_sweep = Sweep(["tridiagonal_solve", "banded_solve"])
LAUNCHERS = Tree(_sweep), _sweep, Wide(["banded_solve"])
