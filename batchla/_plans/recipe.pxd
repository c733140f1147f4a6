from cpython.ref cimport PyObject

from batchla._core.backend cimport Backend
from batchla._core.call cimport Arena, Call, Operand, int64

cdef enum:
    MAX_STEPS = 19  # Of kLstsq by a polished SVD.
    BY_BACKEND = -1


cdef struct Step:
    Call call
    int which  # A pass, or BY_BACKEND.


# Steps in their order, and the scratch memory that lies between them. Making one runs nothing.
cdef struct Recipe:
    PyObject* backend
    Arena arena
    int count
    Step steps[MAX_STEPS]


ctypedef int (*Planner)(Recipe* recipe, const Call* call) except -1 nogil

cdef Call bare(const Call* like, int routine, int flags) noexcept nogil
cdef Operand by_rows(Recipe* recipe, const Call* call, int rows, int cols) noexcept nogil
cdef Operand by_columns(Recipe* recipe, const Call* call, int rows, int cols) noexcept nogil
cdef Operand reals(Recipe* recipe, const Call* call, int count) noexcept nogil
cdef Operand codes(Recipe* recipe, const Call* call) noexcept nogil
cdef bint accepts(const Recipe* recipe, const Call* call) except -1 nogil
cdef Operand* add(Recipe* recipe, const Call* call, int which=*) noexcept nogil
cdef void add_report(Recipe* recipe, const Call* call, Operand info) noexcept nogil
cdef void add_product(
    Recipe* recipe, const Call* call, Operand a, Operand b, Operand to
) noexcept nogil

cdef const char* refusal(Planner plan, const Call* call, Backend backend) except NULL nogil
cdef int64 scratch(Planner plan, const Call* call, Backend backend) except -1 nogil
cdef int run(Planner plan, const Call* call, Backend backend) except -1 nogil
