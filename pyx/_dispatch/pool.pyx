"""Runs a batch on the host with the help of another library's threads, and never takes the GIL.

No output may be an input, since a batch that fails in a helper is run again.
"""

from cpython.exc cimport PyErr_Clear
from libcpp.atomic cimport atomic
from libcpp.shared_mutex cimport shared_mutex

from batchla._core.call cimport size_of
from batchla._dispatch.batch cimport run_batch
from batchla._dispatch.chunks cimport Caller
from batchla._dispatch.threads cimport Slicing, cut, nanoseconds, work

cdef enum:
    SLICE_NANOSECONDS = 40_000  # Several times what waking a thread takes.
    # BLAS's own threads cannot be limited without the GIL, and it uses them above this size.
    LARGEST_SHARED = 64

ctypedef int (*Unchecked)(Slicing*, bint) noexcept nogil


# It lives until its last user leaves, who may come after the call is over.
cdef cppclass Shared:
    Slicing slices
    shared_mutex at_work
    bint is_over
    atomic[int] users, failures


cdef void leave(Shared* shared) noexcept nogil:
    if shared.users.fetch_sub(1) == 1:
        del shared


cdef void take_part(void* data) noexcept nogil:
    cdef Shared* shared = <Shared*>data
    shared.at_work.lock_shared()
    if not shared.is_over and (<Unchecked>work)(&shared.slices, False) < 0:
        shared.failures.fetch_add(1)
        with gil:
            PyErr_Clear()
    shared.at_work.unlock_shared()
    leave(shared)


cdef bint succeeds_with_help(
    const Batch* batch, Backend backend, const Pool* pool, double wanted
) except -1 nogil:
    cdef Shared* shared = new Shared()
    shared.users.store(1)
    try:
        cut(&shared.slices, batch, backend, wanted, max(pool.size(pool.context), 1))
        for _ in range(shared.slices.threads - 1):
            shared.users.fetch_add(1)
            if not pool.schedule(pool.context, take_part, shared):
                leave(shared)
        shared.users.fetch_add(1)
        take_part(shared)
        shared.at_work.lock()
        shared.is_over = True
        shared.at_work.unlock()
        return shared.failures.load() == 0
    finally:
        leave(shared)


cdef int run_on_pool(const Batch* batch, Backend backend, const Pool* pool) except -1 nogil:
    """Where a helper fails, this thread tries alone, and so gets the exception itself."""
    cdef double wanted = nanoseconds(batch) / <int>SLICE_NANOSECONDS
    cdef Caller caller = Caller(1, False, 0)
    cdef bint blas_shares = backend.needs_staging() and size_of(&batch.call) > LARGEST_SHARED
    if wanted >= 2 and not blas_shares and succeeds_with_help(batch, backend, pool, wanted):
        return 0
    return run_batch(batch, &batch.call, backend, &caller)
