from libcpp.atomic cimport atomic

from batchla._core.backend cimport Backend
from batchla._core.call cimport int64
from batchla._dispatch.batch cimport Batch


# Slices have `length` entries along the call's dimension `dim`.
cdef cppclass Slicing:
    const Batch* batch
    void* backend
    int dim, threads
    int64 length
    atomic[int64] next_start


cdef double nanoseconds(const Batch* batch) noexcept nogil
cdef int cut(
    Slicing* slices, const Batch* batch, Backend backend, double wanted, int allowed
) except -1 nogil
cdef int work(Slicing* slices, bint heeds_signals) except -1 nogil
cdef int run_in_slices(const Batch* batch, Backend backend, int max_threads) except -1 nogil
