from batchla._plans.recipe cimport Recipe
from batchla._core.call cimport Call, Operand


cdef int plan_eigh(Recipe* recipe, const Call* call) except -1 nogil
cdef int plan_svd(Recipe* recipe, const Call* call) except -1 nogil
cdef int add_scaling(Recipe* recipe, Call* step, Operand a, Operand to) except -1 nogil
cdef int plan_complex_schur(Recipe* recipe, const Call* call) except -1 nogil
