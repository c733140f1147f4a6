from batchla._core.backend cimport Backend
from batchla._dispatch.batch cimport Batch


cdef int run_in_slices(const Batch* batch, Backend backend, int max_threads) except -1 nogil
