from batchla._core.backend cimport Backend
from batchla._core.call cimport Call
from batchla._runtime.launch cimport Spec


cdef class Launcher(Backend):
    cdef Spec spec_for(self, const Call* call, int shared_limit) noexcept nogil


cdef Spec block_spec(int routine, int dtype, int flags, int warps) noexcept nogil
cdef int shared_limit_of(const Call* call) except -1 nogil
