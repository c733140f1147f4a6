from batchla._core.array cimport Array
from batchla._core.call cimport Allocator
from batchla._dispatch.pool cimport Pool
from batchla._frontend.binder cimport Binding


cdef struct Options:
    int flags  # Beside the signature's own.
    double cutoff, parameter
    int device  # Negative for the host.
    void* stream
    const Allocator* allocator  # Of scratch memory. Null for batchla's own.
    int* failure_flag  # See `Call`.
    int backend  # An index into the registry, or BY_DEFAULT.
    bint may_wait  # Whether a route may be one that waits for the GPU.
    int max_threads  # On the host, beside the user's limit. Any but 0 may take the GIL.
    const Pool* pool  # On the host, the threads to use in the place of batchla's own.


cdef Options default_options() noexcept nogil
cdef int execute(
    const Binding* binding, const Array* arrays, int count, const Options* options
) except -1 nogil
cdef tuple explanation(const Binding* binding, const Array* inputs, const Options* options)
