from batchla._backends.launchers.launcher cimport Launcher
from batchla._core.call cimport Call, int64
from batchla._runtime.launch cimport Spec

cdef enum:
    LARGEST = 256  # No team takes a larger square.
    FEW_COLUMNS = 4  # Up to this many right-hand sides get a kernel for their exact count.
    THREAD_BYTES = 800  # What a thread may hold in registers.


# With no lanes, there is none. See `Spec` for the fields.
cdef struct Team:
    int lanes, warps, rolled, width, splits


cdef class OnChip(Launcher):
    cdef readonly object table  # The one that it was made with.
    cdef Team teams[4][LARGEST + 2]  # By dtype and size. The last size stands for all larger.

    cdef Team square_team(self, int dtype, int64 size) noexcept nogil
    cdef int group_bytes(self, Spec spec) noexcept nogil
    cdef Spec fitted(self, Spec spec, int shared_limit) noexcept nogil
    cdef int64 shares(self, const Call* call, Spec spec, int64 blocks) except -1 nogil


cdef Spec spec_of(const Call* call, Team team, int rows, int cols) noexcept nogil
cdef int width_for(int n, int columns, int widest) noexcept nogil
