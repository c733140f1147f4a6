from batchla._runtime.launch cimport Spec
from batchla._core.call cimport Call, Operand, int64


cdef bint takes(const Call* call) noexcept nogil
cdef Spec spec_for(const Call* call) noexcept nogil
cdef int64 scratch(const Call* call) except -1 nogil
cdef int run(const Call* call) except -1 nogil
cdef int repair(const Call* call, Operand factors, Operand tau) except -1 nogil
