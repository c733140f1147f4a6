from batchla._core.backend cimport Backend

cdef enum:
    FEW_RHS = 4

cdef Backend launcher
