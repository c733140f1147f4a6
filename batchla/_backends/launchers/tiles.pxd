from libcpp.vector cimport vector

from batchla._backends.launchers.launcher cimport Launcher
from batchla._core.call cimport Call, int64
from batchla._runtime.launch cimport Spec

cdef enum:
    BLOCK_RESERVE = 1024  # The shared memory that CUDA itself takes for each block.
    FEW_MATRICES = 128


# With no warps, there is none. See `Spec` for the fields.
cdef struct Team:
    int rows, cols, warps, blocks


cdef class Tiles(Launcher):
    cdef vector[Team] teams[4]

    cdef Team team_for(self, int dtype, int rows) noexcept nogil
    cdef Spec fitted(self, const Call* call, int dtype, int shared_limit) noexcept nogil
    cdef int64 scratch_of_block(self, const Call* call, Spec spec) noexcept nogil
