"""The GPU's lane algorithms on the host, with one matrix in each lane of a CPU vector."""

from batchla._backends.base cimport Backend
from batchla._record cimport Call, kOrthogonalize, size_of


cdef extern from "batchla/cpu/simd.hpp" namespace "batchla::cpu" nogil:
    const int kLargestSimd
    void run_simd(const Call& call)


cdef class Simd(Backend):
    cdef const char* refusal(self, const Call* call) except? NULL nogil:
        if size_of(call) > kLargestSimd:
            return "its matrices have at most 32 rows and columns"
        if call.routine == kOrthogonalize:
            return "it has no such routine"
        return NULL

    cdef int run(self, const Call* call) except -1 nogil:
        run_simd(call[0])
        return 0


backend = Simd()
