from batchla._backends.launchers.launcher cimport Launcher
from batchla._core.call cimport Arena, Call, Operand


cdef class InScratch(Launcher):
    cdef Operand room(self, const Call* call, int shared_limit, Arena* arena) noexcept nogil
    cdef int launch_in_room(self, Call call) except -1 nogil
