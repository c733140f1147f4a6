from batchla._core.call cimport Call
from batchla._plans.recipe cimport Recipe


cdef int plan_conditioned(Recipe* recipe, const Call* call) except -1 nogil
cdef int plan_symmetric_solve(Recipe* recipe, const Call* call) except -1 nogil
