from cpython.ref cimport PyObject

from batchla._core.backend cimport Backend
from batchla._core.call cimport Arena, Call, Operand, int64

cdef enum:
    BY_BACKEND = -1
    NO_STEP = -2


cdef enum Purpose:
    LAY_OUT, FIND_REFUSAL, MEASURE, RUN


# A planner adds steps to this in their order, and reserves the scratch memory between them. Each
# step is dealt with, as `purpose` says, when the next is added or the planner returns.
cdef struct Recipe:
    PyObject* backend
    PyObject* partner  # For products and triangular solves.
    Purpose purpose
    Arena arena
    Call step
    int which  # The pass of `step`, or BY_BACKEND, or NO_STEP.
    const char* refusal  # The first.
    int64 backend_bytes  # The most that a step takes.


ctypedef int (*Planner)(Recipe* recipe, const Call* call) except -1 nogil

cdef Call bare(const Call* like, int routine, int flags) noexcept nogil
cdef Call for_pass(const Call* like, int flags) noexcept nogil
cdef Operand by_rows(Recipe* recipe, const Call* call, int rows, int cols) noexcept nogil
cdef Operand by_columns(Recipe* recipe, const Call* call, int rows, int cols) noexcept nogil
cdef Operand reals(Recipe* recipe, const Call* call, int count) noexcept nogil
cdef Operand codes(Recipe* recipe, const Call* call) noexcept nogil
cdef bint accepts(const Recipe* recipe, const Call* call) except -1 nogil
cdef Operand* add(Recipe* recipe, const Call* call, int which=*) except NULL nogil
cdef int add_nested(Recipe* recipe, Planner plan, const Call* call) except -1 nogil
cdef int add_report(Recipe* recipe, const Call* call, Operand info) except -1 nogil
cdef int add_product(
    Recipe* recipe, const Call* call, Operand a, Operand b, Operand to
) except -1 nogil

cdef const char* refusal(Planner plan, const Call* call, Backend backend) except NULL nogil
cdef int64 scratch(Planner plan, const Call* call, Backend backend) except -1 nogil
cdef int run(Planner plan, const Call* call, Backend backend) except -1 nogil
