from cpython.ref cimport PyObject
from libcpp.string cimport string

from batchla._core.array cimport Array
from batchla._frontend.execution cimport Options


cdef class Job:
    cdef int run(
        self, const Array* arrays, int count, const double* numbers, const Options* options
    ) except -1 nogil


cdef PyObject* job_named(const string& name) except NULL nogil
