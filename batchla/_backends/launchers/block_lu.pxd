from batchla._core.call cimport Call, Operand
from batchla._runtime.launch cimport Spec


cdef extern from "batchla/algorithms/lu/layout.hpp" namespace "batchla::gpu" nogil:
    enum:
        kMaxVerified

    int repair_bytes(Spec spec, bint verifies)


cdef int exchange_rows(const Call* call, int offset) except -1 nogil
cdef int repair(
    const Call* call, Operand factors, Operand pivots, Operand info, bint verify
) except -1 nogil
cdef int factor_panel(Call call, Operand room) except -1 nogil
