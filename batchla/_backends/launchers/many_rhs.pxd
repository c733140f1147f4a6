from batchla._core.call cimport Call, Operand


cdef int largest_order(int dtype) noexcept nogil
cdef int substitute(Call call, Operand a, Operand x, int flags, Operand tau) except -1 nogil
