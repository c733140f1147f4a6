from libcpp.mutex cimport mutex
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from batchla._core.call cimport Call

ctypedef int (*Create)(void** handle) noexcept nogil
ctypedef int (*Destroy)(void* handle) noexcept nogil
ctypedef int (*SetStream)(void* handle, void* stream) noexcept nogil


cdef class Handles:
    cdef str name
    cdef Create create
    cdef SetStream set_stream
    cdef int out_of_memory
    cdef unordered_map[int, vector[size_t]] idle
    cdef mutex lock

    cdef int check(self, int status) except -1 nogil
    cdef void* take(self, const Call* call) except NULL nogil
    cdef void give(self, const Call* call, void* handle) noexcept nogil


cdef Handles handles_for(str name, Create create, SetStream set_stream, int out_of_memory)
