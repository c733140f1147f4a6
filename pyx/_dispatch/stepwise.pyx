"""Gives each step of a large call on a GPU the route that it would take as a call of its own."""

from cpython.ref cimport PyObject

from batchla._core.backend cimport Backend
from batchla._core.call cimport Call, int64, is_spectral
from batchla._dispatch.routes cimport BY_DEFAULT, NATIVE, backend_at, choose


cdef PyObject* backend_for(const Call* step) except NULL nogil:
    return backend_at(NATIVE if is_spectral(step.flags) else choose(step, BY_DEFAULT, False))


cdef class Stepwise(Backend):
    cdef const char* refusal(self, const Call* call) except NULL nogil:
        return (<Backend>backend_at(NATIVE)).refusal(call)

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        return (<Backend>backend_for(call)).scratch(call)

    cdef int run(self, const Call* call) except -1 nogil:
        return (<Backend>backend_for(call)).run(call)


backend = Stepwise()
