from batchla._record cimport Call


cdef bint takes(const Call* call) except -1 nogil
cdef int run(const Call* call) except -1 nogil
