from batchla._core.call cimport Call
from batchla._plans.recipe cimport Recipe


cdef bint is_very_tall(const Call* call) noexcept nogil
cdef bint goes_in_bands(const Call* call) noexcept nogil
cdef int plan_tall_qr(Recipe* recipe, const Call* call) except -1 nogil
cdef bint can_shorten(const Recipe* recipe, const Call* lstsq) except -1 nogil
cdef int add_shortening(Recipe* recipe, Call* lstsq) except -1 nogil
cdef int give_room_for_sides(Recipe* recipe, Call* applying) except -1 nogil
