from batchla._core.call cimport Call

# A panel's kernel is compiled for the next powers of two, within these.
cdef enum:
    NARROWEST_PANEL = 8
    SHORTEST_PANEL = 32
    TALLEST_PANEL = 2048


cdef bint takes(const Call* call) except -1 nogil
cdef int run(const Call* call) except -1 nogil
