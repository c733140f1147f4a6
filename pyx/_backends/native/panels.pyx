"""The order of LU's and QR's work: halve the columns until a team takes them."""

from batchla._backends.native.triangle cimport split
from batchla._backends.launchers cimport on_chip
from batchla._backends.launchers.on_chip cimport NARROWEST_PANEL
from batchla._core.call cimport columns_of, kA, kFactor, kPanel, kX, rows_of

cdef enum:
    WIDEST_PANEL = 32


cdef Call panel(const Job* job, int flags, int first, int end) noexcept nogil:
    cdef Call call = job.call
    call.routine, call.flags = kFactor, flags | kPanel
    call.operands[kA] = rows_of(columns_of(job.a, first, end), first, job.a.rows)
    call.operands[kX] = call.operands[kA]
    return call


cdef int widest_panel(const Job* job, int flags, int first) except -1 nogil:
    cdef int width = WIDEST_PANEL
    cdef Call call = panel(job, flags, first, first + width)
    while width > NARROWEST_PANEL and not on_chip.takes(&call):
        width //= 2
        call = panel(job, flags, first, first + width)
    return width


cdef int factor(const Job* job, Method method, int first, int end) except -1 nogil:
    cdef int width, middle
    while first < min(end, job.a.rows):
        width = widest_panel(job, method.flags, first)
        if end - first <= width:
            return method.factor(job, panel(job, method.flags, first, end), first)
        middle = min(first + min(split(end - first, width), method.at_once), job.a.rows)
        factor(job, method, first, middle)
        method.update(job, first, middle, end)
        first = middle
    return 0
