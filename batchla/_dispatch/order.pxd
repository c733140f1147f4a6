from libcpp.vector cimport vector

from batchla._core.call cimport Call

ctypedef vector[int] Order  # Of indices into the registry.


cdef const Order* order_for(const Call* call) except NULL nogil
cdef str describe(const Call* call)
