"""Which back ends there are, and which one takes a call."""

from libc.math cimport cbrt
from libcpp.vector cimport vector

from batchla._backends.base cimport Backend
from batchla._recipes cimport recipe
from batchla._recipes.spectral cimport plan_spectral
from batchla._record cimport (
    distinct, int64, is_spectral, kHouseholder, needs_no_backend, size_of, steps_of,
)

import importlib

from batchla._cuda.driver import describe_devices
from batchla._tuning.routes import QR_ROUTES, ROUTES, SPECTRAL_ROUTES

ON_GPU = {"native": True, "cublas": True, "cusolver": True, "simd": False, "lapack": False}
NAMES = tuple(ON_GPU)


cdef enum:
    GENERAL, QR, SPECTRAL


cdef struct Entry:
    PyObject* backend  # Null until it is loaded. Its module keeps it alive.
    bint on_gpu, missing


cdef struct Rule:
    int backend
    int64 largest, fewest
    int table


cdef vector[Entry] entries
cdef vector[Rule] rules
cdef dict why_missing = {}


cdef int load(int index) except -1:
    name = NAMES[index]
    try:
        if entries[index].on_gpu:
            describe_devices()
        backend = importlib.import_module(f"batchla._backends.{name}").backend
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


cdef const char* refusal(int index, const Call* call) except? NULL nogil:
    if entries[index].on_gpu and call.device < 0:
        return "it works on GPU arrays, and these are on the host"
    if call.device >= 0 and not entries[index].on_gpu:
        return "it works on host arrays, and these are on a GPU"
    cdef PyObject* backend = backend_at(index)
    if backend == NULL:
        return "it is not available"
    if needs_no_backend(call):
        return NULL
    if is_spectral(call.flags):
        return recipe.refusal(plan_spectral, call, <Backend>backend)
    return (<Backend>backend).refusal(call)


cdef bint prefers(const Rule* rule, const Call* call) noexcept nogil:
    cdef int table = QR if call.flags & kHouseholder else GENERAL
    if is_spectral(call.flags):
        table = SPECTRAL
    cdef double size = size_of(call)
    if table != GENERAL:
        size = cbrt(size * steps_of(call) * steps_of(call))
    return rule.table == table and size <= rule.largest and (
        rule.fewest == 0 or call.count == 0 or distinct(call).count >= rule.fewest
    )


cdef str describe_refusal(int index, const Call* call):
    reason = f"{NAMES[index]}: {refusal(index, call).decode()}."
    if entries[index].missing and entries[index].on_gpu == (call.device >= 0):
        return f"{reason} {why_missing[index]}"
    return reason


cdef list refusals(const Call* call):
    return [
        describe_refusal(index, call)
        for index in range(entries.size())
        if entries[index].on_gpu == (call.device >= 0) and refusal(index, call)
    ]


cdef int choose(const Call* call, int forced) except -1 nogil:
    """Return the index of the back end that takes the call."""
    cdef size_t i
    if forced != BY_DEFAULT:
        if refusal(forced, call) == NULL:
            return forced
        with gil:
            error = RuntimeError if entries[forced].missing else ValueError
            raise error(f"This call cannot use the back end {describe_refusal(forced, call)}")
    for i in range(rules.size()):
        if prefers(&rules[i], call) and refusal(rules[i].backend, call) == NULL:
            return rules[i].backend
    with gil:
        raise RuntimeError(" ".join(["No back end can run this call.", *refusals(call)]))


cdef tuple explain(const Call* call, int forced):
    """Return the name of the back end that takes the call, and the reason."""
    cdef int chosen = choose(call, forced)
    if forced != BY_DEFAULT:
        return NAMES[chosen], "It was asked for."
    reason = "It is the first in the route table that takes this size and batch count."
    return NAMES[chosen], " ".join([reason, *refusals(call)])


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
for _table, _rows in (GENERAL, ROUTES), (QR, QR_ROUTES), (SPECTRAL, SPECTRAL_ROUTES):
    for _name, _largest, _fewest in _rows:
        rules.push_back(Rule(backend_index(_name), _largest, _fewest, _table))
