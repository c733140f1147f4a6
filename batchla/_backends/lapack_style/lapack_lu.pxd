ctypedef void (*Trsm)(
    const char* side, const char* uplo, const char* trans, const char* diag, int* m, int* n,
    void* alpha, char* a, int* lda, char* b, int* ldb,
) noexcept nogil


# Part of a column-major matrix.
cdef struct Block:
    char* data
    int rows, cols, stride, dtype


cdef void factor(Block a, int* pivots) noexcept nogil
cdef void invert(Block factors, const int* pivots, Block x) noexcept nogil
cdef void factor_unpivoted(Block a) noexcept nogil
