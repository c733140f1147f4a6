from batchla._record cimport Call


cdef extern from "batchla/gpu/spec.hpp" namespace "batchla::gpu" nogil:
    enum:
        kWarp

    struct Spec:
        int dtype, routine, flags, rows, cols, width, lanes, warps, turns, groups

    int group_bytes(Spec spec)


cdef struct Dim:
    unsigned x, y, z


cdef int launch(const Spec* spec, const Call* call, Dim grid, Dim block, int which) except -1 nogil
cdef Spec pass_spec(int dtype) noexcept nogil
