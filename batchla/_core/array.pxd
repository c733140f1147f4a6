from batchla._core.call cimport int64

cdef enum:
    MAX_DIMS = 64


# An argument before it is bound: its batch dimensions, and then those of its matrix or vector.
cdef struct Array:
    char* data
    const int64* extent
    const int64* stride  # In bytes, and 0 along an axis with one entry.
    int ndim, dtype, layout_flags
