from batchla._record cimport Call


cdef int dispatch(const Call* call, int backend) except -1 nogil
