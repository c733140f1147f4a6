from batchla._core.backend cimport Backend
from batchla._dispatch.batch cimport Batch

ctypedef void (*Task)(void* data) noexcept nogil


# Another library's threads. `schedule` returns whether the task will run, which may be much later.
cdef struct Pool:
    int (*size)(void* context) noexcept nogil
    bint (*schedule)(void* context, Task task, void* data) noexcept nogil
    void* context


cdef int run_on_pool(const Batch* batch, Backend backend, const Pool* pool) except -1 nogil
