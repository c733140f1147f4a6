"""Which back ends there are, and which one takes a call."""

from libcpp.vector cimport vector

from batchla._dispatch cimport order
from batchla._core.backend cimport Backend
from batchla._plans cimport recipe
from batchla._plans.spectral cimport plan_spectral
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, is_spectral, kFactored, kHermitian, kHouseholder, needs_no_backend, size_of,
    solves,
)

import importlib

from batchla._runtime.driver import describe_devices
from batchla._dispatch.order import NAMES, ON_GPU


cdef struct Entry:
    PyObject* backend  # Null until it is loaded. Its module keeps it alive.
    bint on_gpu, missing


cdef vector[Entry] entries
cdef dict why_missing = {}


cdef int load(int index) except -1:
    name = "stepwise" if index == STEPWISE else NAMES[index]
    package = "_dispatch" if index == STEPWISE else "_backends.lapack_style"
    module = f"_backends.{name}.backend" if name in ("native", "simd") else f"{package}.{name}"
    try:
        if entries[index].on_gpu:
            describe_devices()
        backend = importlib.import_module(f"batchla.{module}").backend
    except RuntimeError as error:
        why_missing[index] = str(error)
        entries[index].missing = True
    else:
        entries[index].backend = <PyObject*>backend


cdef PyObject* backend_at(int index) except? NULL nogil:
    """Return a back end, or null if this machine lacks it."""
    if entries[index].backend == NULL and not entries[index].missing:
        with gil:
            load(index)
    return entries[index].backend


cdef int backend_index(name) except -2:
    if name is None:
        return BY_DEFAULT
    if name not in NAMES:
        raise ValueError(f"backend must be None or one of {', '.join(NAMES)}, not {name!r}.")
    return NAMES.index(name)


cdef const char* refusal(int index, const Call* call) except NULL nogil:
    if entries[index].on_gpu and call.device < 0:
        return "it works on GPU arrays, and these are on the host"
    if call.device >= 0 and not entries[index].on_gpu:
        return "it works on host arrays, and these are on a GPU"
    cdef PyObject* backend = backend_at(index)
    if backend == NULL:
        return "it is not available"
    if needs_no_backend(call):
        return ""
    if is_spectral(call.flags):
        return recipe.refusal(plan_spectral, call, <Backend>backend)
    return (<Backend>backend).refusal(call)


cdef str describe_refusal(int index, const Call* call):
    reason = f"{NAMES[index]}: {refusal(index, call).decode()}."
    if entries[index].missing and entries[index].on_gpu == (call.device >= 0):
        return f"{reason} {why_missing[index]}"
    return reason


# These two are apart from `choose`, which would take the GIL to clear their variables.

cdef int refuse_forced(const Call* call, int forced) except -1 with gil:
    error = RuntimeError if entries[forced].missing else ValueError
    raise error(f"This call cannot use the back end {describe_refusal(forced, call)}")


cdef int refuse_all(const Call* call) except -1 with gil:
    cdef order.Order order = order.order_for(call)[0]
    reasons = [describe_refusal(index, call) for index in order.backends[:order.count]]
    raise RuntimeError(" ".join(["No back end can run this call.", *reasons]))


cdef int choose(const Call* call, int forced, bint may_wait) except -1 nogil:
    """Return the index of the back end that takes the call."""
    if forced != BY_DEFAULT:
        if refusal(forced, call)[0] == 0:
            return forced
        return refuse_forced(call, forced)
    cdef order.Order order = order.order_for(call)[0]
    cdef int index, waiting = BY_DEFAULT
    for index in order.backends[:order.count]:
        if refusal(index, call)[0] == 0:
            if may_wait or not (<Backend>backend_at(index)).waits(call):
                return index
            waiting = index
    return refuse_all(call) if waiting == BY_DEFAULT else waiting


cdef int route(const Call* call, int forced, bint may_wait) except -1 nogil:
    """As `choose`, but STEPWISE where some of the call's steps may be faster elsewhere."""
    cdef int chosen = choose(call, forced, may_wait)
    if forced != BY_DEFAULT or call.device < 0 or size_of(call) <= FIXED_ROUTE_SIZE:
        return chosen
    if is_spectral(call.flags):
        return STEPWISE if chosen == NATIVE and not call.flags & kHermitian else chosen
    cdef bint two_steps = solves(call) and not call.flags & (kFactored | kHouseholder)
    return STEPWISE if two_steps and chosen != NATIVE else chosen


cdef tuple explain(const Call* call, int forced, bint may_wait):
    """Return the name of the back end that takes the call, and the reason."""
    cdef int index, chosen = choose(call, forced, may_wait)
    if forced != BY_DEFAULT:
        return NAMES[chosen], "It was asked for."
    cdef order.Order order = order.order_for(call)[0]
    reasons = [order.describe(call)]
    for index in order.backends[:order.count]:
        if index == chosen:
            break
        waits = f"{NAMES[index]}: it waits for the GPU, which an unchecked call avoids."
        reasons.append(describe_refusal(index, call) if refusal(index, call)[0] else waits)
    if route(call, forced, may_wait) == STEPWISE:
        reasons.append("Each factorization and solve within it takes its own route.")
    return NAMES[chosen], " ".join(reasons)


def why_unavailable(name):
    """Return what a back end lacks on this machine, or None."""
    cdef int index = backend_index(name)
    if backend_at(index) == NULL:
        return why_missing[index]
    try:
        (<Backend>backend_at(index)).probe()
    except RuntimeError as error:
        return str(error)


for _name in NAMES:
    entries.push_back(Entry(NULL, ON_GPU[_name], False))
entries.push_back(Entry(NULL, True, False))
