from batchla._plans.recipe cimport Recipe
from batchla._core.call cimport Call


cdef int plan_lstsq_by_svd(Recipe* recipe, const Call* given) except -1 nogil
cdef int plan_spectral(Recipe* recipe, const Call* call) except -1 nogil
