from libcpp.vector cimport vector

from batchla._core.call cimport Allocator, Call, int64


cdef extern from "batchla/simt/spec.hpp" namespace "batchla::gpu" nogil:
    enum:
        kWarp, kReductionBytes, kMaxCooperating
        kNoTier, kLaneTier, kTeamTier, kBlockTier, kPassTier, kTileTier, kSlenderTier, kTreeTier

    struct BarrierState:
        pass

    struct Spec:
        int tier, routine, family, task, dtype, flags
        int rows, cols, width, lanes, warps, rolled, splits, groups, blocks


cdef enum:
    LONGEST_GRID = 65535  # Past its first dimension.
    LOAD_ONLY = -1  # In the place of a call's stream, this makes a launch only load its kernel.


cdef struct Dim:
    unsigned x, y, z


cdef struct Rehearsal:
    Allocator allocator
    vector[Spec] kernels


cdef tuple kernel_of(Spec spec)
cdef Call rehearsal_of(const Call* call, Rehearsal* rehearsal) noexcept nogil
cdef bint is_rehearsal(const Call* call) noexcept nogil
cdef int load_together(const Rehearsal* rehearsal, int device) except -1 with gil
cdef void* load_source(str entry, str source, int device) except NULL
cdef int launch_function(
    void* function, const Call* call, const void* argument, Dim grid, Dim block, int shared_bytes
) except -1 nogil
cdef int launch(
    const Spec* spec, const Call* call, Dim grid, Dim block, int shared_bytes, int argument
) except -1 nogil
cdef int blocks_per_matrix(const Call* call, int64 useful) except -1 nogil
cdef int launch_cooperative(
    const Spec* spec, Call call, int size, int shared_bytes, int64 channel_bytes
) except -1 nogil
