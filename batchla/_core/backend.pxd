from cpython.ref cimport PyObject
from libcpp.string cimport string
from libcpp.vector cimport vector

from batchla._core.call cimport Call, int64


cdef class Backend:
    cdef readonly frozenset routines
    cdef vector[string] lacks  # By routine: why it is refused, or nothing.

    cdef const char* refusal(self, const Call* call) except NULL nogil
    cdef bint takes(self, const Call* call) except -1 nogil
    cdef const char* limit(self, const Call* call) except NULL nogil
    cdef bint waits(self, const Call* call) noexcept nogil
    cdef int64 max_matrices(self) noexcept nogil
    cdef bint needs_staging(self) noexcept nogil
    cdef PyObject* partner(self) noexcept nogil
    cdef bint routes_each_step(self) noexcept nogil
    cdef int64 scratch(self, const Call* call) except -1 nogil
    cdef int rehearse(self, const Call* call) except -1 nogil
    cdef int run(self, const Call* call) except -1 nogil
