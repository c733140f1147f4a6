from batchla._plans.recipe cimport Recipe
from batchla._core.call cimport Call


cdef int plan_lstsq_by_svd(Recipe* recipe, const Call* given) except -1 nogil
cdef int plan_lstsq(Recipe* recipe, const Call* call) except -1 nogil
cdef int plan_pinv(Recipe* recipe, const Call* call) except -1 nogil
cdef int plan_rank(Recipe* recipe, const Call* call) except -1 nogil
cdef int plan_cond(Recipe* recipe, const Call* call) except -1 nogil
cdef int plan_sum_cond(Recipe* recipe, const Call* call) except -1 nogil
