from batchla._dispatch.batch cimport Batch


cdef int run_in_slices(const Batch* batch, int backend) except -1
