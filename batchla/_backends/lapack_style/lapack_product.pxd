from libcpp cimport bool

from batchla._core.call cimport Call


cdef void multiply_squares(
    int dtype, int n, char* x, char* a, bool is_adjoint, char* b
) noexcept nogil
cdef void multiply_all(const Call* call) noexcept nogil
