from batchla._frontend.view cimport View

cdef dict DTYPES  # PyTorch's, by code.


cdef View view_of_values(array, str label, stream)
cdef tuple allocated(tuple shape, tuple strides, dtype, device)
