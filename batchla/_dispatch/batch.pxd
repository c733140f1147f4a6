from batchla._core.call cimport Call, int64, kSlots
from batchla._frontend.view cimport MAX_DIMS, View


# A call whose batch may have more dimensions than a `Call` holds.
cdef struct Batch:
    Call call
    int ndim
    int64 extent[MAX_DIMS]
    int64 stride[MAX_DIMS][kSlots]


cdef void start_batch(Batch* batch, const int64* shape, int ndim) noexcept
cdef void place(Batch* batch, int slot, View view, int core_dims) noexcept
cdef void fold(Batch* batch) noexcept
cdef int run_batch(const Batch* batch, const Call* part, int backend, int sharers) except -1 nogil
