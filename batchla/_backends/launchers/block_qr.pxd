from batchla._core.backend cimport Backend
from batchla._core.call cimport Call, Operand

cdef Backend launcher

cdef int repair(const Call* call, Operand factors, Operand tau) except -1 nogil
