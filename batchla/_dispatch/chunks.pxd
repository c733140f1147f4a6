from batchla._core.backend cimport Backend
from batchla._core.call cimport Call, int64


# The thread that dispatches a call.
cdef struct Caller:
    int sharers  # So many run at once, and divide the scratch limit between them.
    bint heeds_signals  # Whether Python's signal handlers run between chunks.
    int64 last_look


cdef int dispatch(const Call* call, Backend backend, Caller* caller) except -1 nogil
cdef int64 max_concurrent(const Call* call, Backend backend) except -1 nogil
