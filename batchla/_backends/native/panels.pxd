from cpython.ref cimport PyObject

from batchla._backends.lapack_style.staged cimport Job
from batchla._core.call cimport Call

# Factors a panel, whose call is given, and whose corner is at `first` on the diagonal.
ctypedef int (*Factor)(const Job* job, Call panel, int first) except -1 nogil
# Brings the columns from `middle` to `end` up to date with those from `first` to `middle`.
ctypedef int (*Update)(const Job* job, int first, int middle, int end) except -1 nogil


cdef struct Method:
    PyObject* launcher  # Of the panels that fit on chip.
    int routine, flags
    int at_once  # The most columns in one update.
    Factor factor
    Update update


cdef Call panel(const Job* job, int routine, int flags, int first, int end) noexcept nogil
cdef int factor(const Job* job, Method method, int first, int end) except -1 nogil
