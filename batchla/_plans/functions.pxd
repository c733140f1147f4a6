from batchla._core.call cimport Call
from batchla._plans.recipe cimport Recipe


cdef int plan_function(Recipe* recipe, const Call* given) except -1 nogil
cdef int plan_derivative(Recipe* recipe, const Call* given) except -1 nogil
cdef int plan_generalized_eigh(Recipe* recipe, const Call* call) except -1 nogil
