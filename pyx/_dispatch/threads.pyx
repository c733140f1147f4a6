"""Runs a batch on the host in slices, which threads share.

The threads last only as long as one call, so a fork leaves none missing.
"""

from libc.limits cimport INT_MAX
from libcpp.vector cimport vector

from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, ceil_div, family_of, int64, is_factorization, kA, kBandFamily,
    kEigFamily, kProduct, kX, narrow, size_of, steps_of, varies,
)
from batchla._dispatch.batch cimport run_batch
from batchla._dispatch.chunks cimport Caller, max_concurrent

import contextlib
import functools
import importlib
import operator
import os


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass

    int pthread_create(pthread_t*, void*, void* (*start)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)


cdef enum:
    SLICE_NANOSECONDS = 300_000  # Several times what starting a thread takes.
    MAX_LANES = 16
    LONGEST_IN_LANES = 1 << 16
    SMALLEST_FOR_BLAS = 256  # From here, BLAS's threads serve a few matrices better.

cdef object chosen_count = None
cdef int chosen_limit = 0  # The same, for use without the GIL.


def set_num_threads(n):
    """Set the most threads that a call on the host uses, and return the previous setting.

    The setting starts as the environment variable BATCHLA_NUM_THREADS, or else as None.

    Parameters
    ----------
    n : int or None
        None means one for each core that the calling thread may run on.
    """
    global chosen_count, chosen_limit
    if n is not None and operator.index(n) <= 0:
        raise ValueError(f"n must be positive or None, not {n}.")
    previous, chosen_count = chosen_count, None if n is None else operator.index(n)
    chosen_limit = min(chosen_count or 0, INT_MAX)
    return previous


cdef int work(Slicing* slices, bint heeds_signals) except -1 nogil:
    """Run slices until none is left."""
    cdef int64 extent = slices.batch.call.extent[slices.dim], start
    cdef Caller caller = Caller(slices.threads, heeds_signals, 0)
    cdef Call part
    while True:
        start = slices.next_start.fetch_add(slices.length)
        if start >= extent:
            return 0
        part = slices.batch.call
        narrow(&part, slices.dim, start, min(slices.length, extent - start))
        run_batch(slices.batch, &part, <Backend>slices.backend, &caller)


cdef class Slices:
    cdef Slicing slicing
    cdef object error, limit_blas

    cdef void take_part(self, bint heeds_signals) noexcept:
        try:
            with self.limit_blas(), nogil:
                work(&self.slicing, heeds_signals)
        except BaseException as error:
            self.slicing.next_start.store(self.slicing.batch.call.extent[self.slicing.dim])
            self.error = error

    cdef int run(self) except -1:
        cdef vector[pthread_t] helpers
        cdef pthread_t helper
        helpers.reserve(self.slicing.threads)
        for _ in range(self.slicing.threads - 1):
            if pthread_create(&helper, NULL, assist, <void*>self) == 0:
                helpers.push_back(helper)
        self.take_part(True)
        with nogil:
            for helper in helpers:
                pthread_join(helper, NULL)
        error, self.error = self.error, None
        if error is not None:
            raise error


cdef void* assist(void* slices) noexcept nogil:
    with gil:
        (<Slices>slices).take_part(False)
    return NULL


cdef double nanoseconds(const Batch* batch) noexcept nogil:
    """A rough guess."""
    cdef const Call* call = &batch.call
    cdef double elements = <double>call.operands[kA].rows * call.operands[kA].cols
    cdef double passes = <double>steps_of(call) * (1 if is_factorization(call) else 10)
    cdef double total = call.count * (5 + elements * (passes + call.operands[kX].cols) / 10)
    if call.routine == kProduct:
        total = call.count * (2 + elements * (16 + call.operands[kX].cols) / 50)
    for dim in range(batch.ndim):
        total *= batch.extent[dim]
    return total


cdef int dim_to_slice(const Call* call) noexcept nogil:
    """The longest, or -1. Slices must not share a large matrix, which each would factor."""
    cdef int dim, best = -1
    for dim in range(call.ndim):
        if size_of(call) <= FIXED_ROUTE_SIZE or varies(call, dim):
            if best < 0 or call.extent[dim] > call.extent[best]:
                best = dim
    return best


cdef int run_in_slices(const Batch* batch, Backend backend, int max_threads) except -1 nogil:
    """This takes the GIL, unless the batch is too small to cut and BLAS needs no limit."""
    cdef double wanted = nanoseconds(batch) / <int>SLICE_NANOSECONDS
    cdef Caller caller = Caller(1, False, 0)
    if wanted >= 2 or chosen_limit and backend.needs_staging() and batch.call.count:
        return share_out(batch, backend, wanted, max_threads)
    return run_batch(batch, &batch.call, backend, &caller)


cdef int cut(
    Slicing* slices, const Batch* batch, Backend backend, double wanted, int allowed
) except -1 nogil:
    """Make about the `wanted` number of slices, and choose how many threads take them."""
    cdef const Call* call = &batch.call
    cdef bint calls_blas = backend.needs_staging()
    cdef bint any_size = family_of(call) in (kEigFamily, kBandFamily)
    cdef int largest = <int>LONGEST_IN_LANES if any_size else <int>FIXED_ROUTE_SIZE
    cdef int64 unit = 1 if calls_blas or size_of(call) > largest else <int>MAX_LANES
    cdef int dim = dim_to_slice(call) if wanted >= 2 else -1
    slices.batch, slices.backend, slices.dim = batch, <void*>backend, max(dim, 0)
    slices.length, slices.threads = call.extent[0], 1
    slices.next_start.store(0)
    if dim >= 0:
        slices.length = unit * max(1, <int64>(call.extent[dim] / wanted / unit))
    cdef int64 count = ceil_div(call.extent[slices.dim], slices.length)
    allowed = min(allowed, chosen_limit or allowed)
    if count >= allowed or size_of(call) < SMALLEST_FOR_BLAS or not calls_blas:
        slices.threads = min(allowed, count, max_concurrent(call, backend))
    return 0


cdef int share_out(
    const Batch* batch, Backend backend, double wanted, int max_threads
) except -1 with gil:
    cdef Slices slices = Slices.__new__(Slices)
    allowed = min(chosen_count or len(os.sched_getaffinity(0)), max_threads)
    cut(&slices.slicing, batch, backend, wanted, allowed)
    slices.limit_blas = contextlib.nullcontext
    if backend.needs_staging():
        limited = importlib.import_module("batchla._dispatch.blas").limited
        slices.limit_blas = functools.partial(limited, 1 if slices.slicing.threads > 1 else allowed)
    return slices.run()


if _text := os.environ.get("BATCHLA_NUM_THREADS"):
    try:
        set_num_threads(int(_text))
    except ValueError:
        raise ValueError(
            f"BATCHLA_NUM_THREADS must be a positive integer, not {_text!r}."
        ) from None
