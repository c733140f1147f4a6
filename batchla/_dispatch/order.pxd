from batchla._core.call cimport Call


cdef struct Order:
    int count
    int backends[3]


cdef const Order* order_for(const Call* call) except NULL nogil
cdef str describe(const Call* call)
