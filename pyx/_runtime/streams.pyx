"""Ordering of work between streams, and between a stream and the host."""

from libcpp.vector cimport vector

from batchla._runtime.driver cimport (
    CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING, CU_MEMHOSTALLOC_PORTABLE,
    CU_STREAM_CAPTURE_MODE_RELAXED, check, cu, enter, leave,
)

import functools

from batchla._runtime.waiter import in_background

cdef enum:
    FLAGS_PER_PAGE = 1024

cdef vector[int*] free_flags


cdef void* record(size_t stream, unsigned flags) except NULL:
    cdef void* event = NULL
    check(cu.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING | flags))
    cdef int status = cu.cuEventRecord(event, <void*>stream)
    if status:
        cu.cuEventDestroy_v2(event)
    check(status)
    return event


cpdef int join(int device, size_t first, size_t then) except -1:
    """Make later work on `then` wait for the work that is now on `first`."""
    if first == then:
        return 0
    enter(device)
    try:
        event = record(first, 0)
        status = cu.cuStreamWaitEvent(<void*>then, event, 0)
        cu.cuEventDestroy_v2(event)
        check(status)
    finally:
        leave(device)


cpdef bint is_capturing(int device, size_t stream) except -1:
    cdef int capturing = 0
    enter(device)
    status = cu.cuStreamIsCapturing(<void*>stream, &capturing)
    leave(device)
    check(status)
    return capturing != 0


cpdef int synchronize(int device, size_t stream) except -1:
    with nogil:
        enter(device)
        status = cu.cuStreamSynchronize(<void*>stream)
        leave(device)
        check(status)


def _wait_for(size_t event, _held):
    # In any other mode, this wait would break a graph that another thread is capturing.
    cdef int mode = CU_STREAM_CAPTURE_MODE_RELAXED
    with nogil:
        cu.cuThreadExchangeStreamCaptureMode(&mode)
        cu.cuEventSynchronize(<void*>event)
        cu.cuEventDestroy_v2(<void*>event)


cdef int hold_until_done(int device, size_t stream, objects) except -1:
    enter(device)
    try:
        event = <size_t>record(stream, CU_EVENT_BLOCKING_SYNC)
    finally:
        leave(device)
    in_background(functools.partial(_wait_for, event, objects))


cdef int* take_failure_flag(int device) except NULL:
    """Lend a cleared word of host memory that kernels can set. Reading it takes no copy."""
    cdef int* page = NULL
    cdef int i
    if free_flags.empty():
        enter(device)
        status = cu.cuMemHostAlloc(
            <void**>&page, FLAGS_PER_PAGE * sizeof(int), CU_MEMHOSTALLOC_PORTABLE
        )
        leave(device)
        check(status)
        for i in range(FLAGS_PER_PAGE):
            free_flags.push_back(page + i)
    failure_flag = free_flags.back()
    free_flags.pop_back()
    failure_flag[0] = 0
    return failure_flag


cdef void give_failure_flag(int* failure_flag) noexcept:
    free_flags.push_back(failure_flag)
