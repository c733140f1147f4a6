from batchla._record cimport Call, int64, kSlots
from batchla._view cimport View


cdef enum:
    MOST_DIMS = 64


# A call whose batch may have more dimensions than a `Call` holds.
cdef struct Batch:
    Call call
    int ndim
    int64 extent[MOST_DIMS]
    int64 stride[MOST_DIMS][kSlots]


cdef int start_batch(Batch* batch, tuple shape) except -1
cdef int place(Batch* batch, int slot, View view, int core_dims) except -1
cdef void fold(Batch* batch) noexcept
cdef int run_batch(const Batch* batch, int backend) except -1 nogil
