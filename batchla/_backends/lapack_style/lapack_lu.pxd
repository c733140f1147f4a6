# Part of a column-major matrix.
cdef struct Block:
    char* data
    int rows, cols, stride, dtype


cdef void factor(Block a, int* pivots) noexcept nogil
cdef void invert(Block factors, const int* pivots, Block x) noexcept nogil
cdef void factor_unpivoted(Block a) noexcept nogil
