from batchla._core.call cimport Call, int64


cdef extern from "batchla/algorithms/substitution/layout.hpp" namespace "batchla::gpu" nogil:
    enum:
        kWarp, kReductionBytes, kBandDepth, kMaxCooperating

    struct BarrierState:
        pass

    struct Spec:
        int dtype, routine, flags, rows, cols, width, lanes, warps, rolled, splits, groups

    int group_bytes(Spec spec)
    int carried_bytes(Spec spec)
    int jacobi_bytes(Spec spec)
    int many_rhs_bytes(Spec spec)
    int64 few_rhs_bytes(Spec spec, int64 n)
    int64 column_stride(Spec spec, int64 rows)


cdef enum:
    LONGEST_GRID = 65535  # Past its first dimension.


cdef struct Dim:
    unsigned x, y, z


cdef int launch(
    const Spec* spec, const Call* call, Dim grid, Dim block, int shared_bytes, int argument
) except -1 nogil
cdef int blocks_per_matrix(const Call* call, int64 useful) except -1 nogil
cdef int launch_cooperative(
    const Spec* spec, Call call, int size, int shared_bytes, int64 channel_bytes
) except -1 nogil
cdef Spec pass_spec(int dtype, int routine) noexcept nogil
