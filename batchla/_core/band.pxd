from batchla._core.call cimport Call, int64


cdef extern from "batchla/algorithms/band/lines.hpp" namespace "batchla::band" nogil:
    struct Shape:
        int n, below, width
        int64 items

    Shape shape_of(const Call& call)
