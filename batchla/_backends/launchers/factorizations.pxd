from batchla._core.backend cimport Backend

# A panel's kernel is compiled for the next powers of two, within these.
cdef enum:
    NARROWEST_PANEL = 8
    SHORTEST_PANEL = 32
    TALLEST_PANEL = 2048

cdef Backend lu, triangle, qr
