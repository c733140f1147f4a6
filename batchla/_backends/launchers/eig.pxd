from batchla._core.backend cimport Backend

cdef Backend in_scratch
