"""The order of LU's and QR's work: halve the columns until a team takes them."""

from batchla._backends.launchers.factorizations cimport NARROWEST_PANEL
from batchla._backends.native.triangle cimport split
from batchla._core.backend cimport Backend
from batchla._core.call cimport columns_of, kA, kPanel, kX, rows_of, set_routine

cdef enum:
    WIDEST_PANEL = 32


cdef Call panel(const Job* job, int routine, int flags, int first, int end) noexcept nogil:
    cdef Call call = job.call
    set_routine(&call, routine, flags | kPanel)
    call.operands[kA] = rows_of(columns_of(job.a, first, end), first, job.a.rows)
    call.operands[kX] = call.operands[kA]
    return call


cdef int widest_panel(const Job* job, Method method, int first) except -1 nogil:
    cdef int width = WIDEST_PANEL
    cdef Call call = panel(job, method.routine, method.flags, first, first + width)
    while width > NARROWEST_PANEL and not (<Backend>method.launcher).takes(&call):
        width //= 2
        call = panel(job, method.routine, method.flags, first, first + width)
    return width


cdef int factor(const Job* job, Method method, int first, int end) except -1 nogil:
    cdef int width, middle
    while first < min(end, job.a.rows):
        width = widest_panel(job, method, first)
        if end - first <= width:
            whole = panel(job, method.routine, method.flags, first, end)
            return method.factor(job, whole, first)
        middle = min(first + min(split(end - first, width), method.at_once), job.a.rows)
        factor(job, method, first, middle)
        method.update(job, first, middle, end)
        first = middle
    return 0
