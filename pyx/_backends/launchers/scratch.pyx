"""What the launchers share whose kernels work in one scratch matrix for each of the call's."""

from batchla._backends.launchers.launcher cimport shared_limit_of
from batchla._core.call cimport int64, kWork
from batchla._runtime.memory cimport give_scratch, take_scratch


cdef class InScratch(Launcher):
    cdef Operand room(self, const Call* call, int shared_limit, Arena* arena) noexcept nogil:
        """Take the scratch matrices from the arena."""

    cdef int launch_in_room(self, Call call) except -1 nogil:
        """The call has them as its kWork."""
        raise NotImplementedError

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef Arena arena = Arena(NULL, 0)
        self.room(call, shared_limit_of(call), &arena)
        return arena.used

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Call step = call[0]
        cdef Arena arena = Arena(take_scratch(call, self.scratch(call)), 0)
        try:
            step.operands[kWork] = self.room(call, shared_limit_of(call), &arena)
            return self.launch_in_room(step)
        finally:
            give_scratch(call, arena.start)
