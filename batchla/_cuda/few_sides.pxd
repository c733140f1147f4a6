from batchla._record cimport Call

cdef enum:
    FEW_SIDES = 4
    # A block reads slowly. With fewer matrices than this, it should not have a longer triangle.
    ENOUGH_BLOCKS = 32
    LONGEST_ALONE = 256


cdef bint takes(const Call* call) except -1 nogil
cdef int run(const Call* call) except -1 nogil
