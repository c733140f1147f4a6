from cpython.object cimport PyObject

from batchla._core.call cimport Call


cdef PyObject* route(const Call* call, int forced, bint may_wait) except NULL nogil
cdef tuple explain(const Call* call, int forced, bint may_wait)
