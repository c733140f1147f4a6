from batchla._core.call cimport Call, Operand
from batchla._plans.recipe cimport Recipe


cdef int plan_product(Recipe* recipe, const Call* call) except -1 nogil
cdef int add_best_product(
    Recipe* recipe, const Call* call, Operand a, Operand b, Operand to
) except -1 nogil
