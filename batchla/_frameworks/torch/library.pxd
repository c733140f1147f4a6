from batchla._frontend.view cimport View


cdef View view_of_values(array, str label, stream)
cdef tuple allocated(tuple shape, tuple strides, dtype, device)
