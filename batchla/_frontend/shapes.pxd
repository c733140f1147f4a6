from batchla._frontend.binder cimport Binding
from batchla._frontend.signature cimport Operation


cdef object misfit_error(Operation operation, const Binding* binding, list views)
cdef tuple shape_of(Operation operation, const Binding* binding, int index)
cdef double cutoff_for(const Binding* binding, rule) except? -1
