from batchla._core.call cimport Call
from batchla._plans.recipe cimport Recipe


cdef int plan_polar(Recipe* recipe, const Call* given) except -1 nogil
