"""Which back ends there are. Each is loaded when it is first needed."""

from libcpp.vector cimport vector

from batchla._core.backend cimport Backend

import contextlib
import importlib

from batchla._runtime.driver import usable_devices

# SciPy is imported late, and needs this, whose import fails once the main thread has ended.
with contextlib.suppress(RuntimeError):
    importlib.import_module("concurrent.futures.thread")

# By name: the module under batchla._backends, and whether it works on a GPU.
BACKENDS = {
    "native": ("native.backend", True),
    "cublas": ("lapack_style.cublas", True),
    "cusolver": ("lapack_style.cusolver", True),
    "magma": ("lapack_style.magma", True),
    "simd": ("simd.backend", False),
    "lapack": ("lapack_style.lapack", False),
}
NAMES = tuple(BACKENDS)


cdef struct Entry:
    PyObject* backend  # Null until it is loaded. Its module keeps it alive.
    bint on_gpu, missing


cdef vector[Entry] entries
WHY_MISSING = {}  # By name.


cdef int load(int index) except -1:
    module, on_gpu = BACKENDS[NAMES[index]]
    try:
        if on_gpu:
            usable_devices()
        backend = importlib.import_module(f"batchla._backends.{module}").backend
    except RuntimeError as error:
        WHY_MISSING[NAMES[index]] = str(error)
        entries[index].missing = True
    else:
        entries[index].backend = <PyObject*>backend


cdef bint works_on_gpu(int index) noexcept nogil:
    return entries[index].on_gpu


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


def why_unavailable(name):
    """Return what a back end lacks on this machine, or None."""
    cdef int index = backend_index(name)
    if backend_at(index) == NULL:
        return WHY_MISSING[name]
    try:
        (<Backend>backend_at(index)).probe()
    except RuntimeError as error:
        return str(error)


for _, _on_gpu in BACKENDS.values():
    entries.push_back(Entry(NULL, _on_gpu, False))
