from cpython.object cimport PyObject

cdef enum:
    BY_DEFAULT = -1


cdef int backend_index(name) except -2
cdef bint works_on_gpu(int index) noexcept nogil
cdef PyObject* backend_at(int index) except? NULL nogil
