from batchla._core.array cimport Array
from batchla._core.call cimport Call
from batchla._dispatch.batch cimport Batch


cdef struct Launch:
    void* function
    int threads, items, shared_bytes  # Of a block.
    const double* numbers


cdef int launch_part(const Call* call, void* context) except -1 nogil
cdef void place_as_matrices(Batch* batch, int slot, Array array, int core_dims) noexcept nogil
