from batchla._plans.recipe cimport Recipe
from batchla._core.call cimport Call


cdef int plan_eigh(Recipe* recipe, const Call* call) except -1 nogil
cdef int plan_svd(Recipe* recipe, const Call* call) except -1 nogil
