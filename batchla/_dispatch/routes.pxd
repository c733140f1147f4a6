from cpython.object cimport PyObject

from batchla._core.call cimport Call


cdef enum:
    BY_DEFAULT = -1
    NATIVE = 0
    STEPWISE = 6  # After those that have a name.


cdef int backend_index(name) except -2
cdef int choose(const Call* call, int forced, bint may_wait) except -1 nogil
cdef int route(const Call* call, int forced, bint may_wait) except -1 nogil
cdef PyObject* backend_at(int index) except? NULL nogil
cdef tuple explain(const Call* call, int forced, bint may_wait)
