"""The `lapack` back end's exponential and polar decomposition, which need only BLAS's products."""

from libcpp cimport bool

from batchla._backends.lapack_style.lapack_product cimport multiply_squares
from batchla._runtime.memory cimport give_scratch, take_scratch

ctypedef void (*Multiply)(int, int, char*, char*, bool, char*) noexcept nogil


cdef extern from "batchla/algorithms/polynomial/host.hpp" nogil:
    int64 bytes_for "batchla::cpu::polynomial_scratch"(const Call& call)
    void run_with "batchla::cpu::run_polynomial"(const Call& call, Multiply multiply, char* room)


cdef int64 polynomial_scratch(const Call* call) noexcept nogil:
    return bytes_for(call[0])


cdef int run_polynomial(const Call* call) except -1 nogil:
    cdef char* room = take_scratch(call, polynomial_scratch(call))
    run_with(call[0], multiply_squares, room)
    give_scratch(call, room)
    return 0
