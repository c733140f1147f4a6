from batchla._core.call cimport Allocator


cdef class LibraryScratch:
    cdef Allocator allocator
    cdef object library, stream, error
    cdef dict arrays


cdef LibraryScratch scratch_from(library, stream)
