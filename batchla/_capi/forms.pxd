from cpython.ref cimport PyObject

from batchla._capi.stacks cimport Stack
from batchla._core.call cimport kSlots
from batchla._frontend.binder cimport Signature


cdef struct Place:
    bint on_gpu
    void* stream


# How the arrays of a function in cython_api.pxd stand for an operation's arguments.
cdef struct Form:
    const Signature* signature
    int sources[kSlots]  # For each parameter, which of the function's arrays it is.
    int count  # Of those arrays.
    PyObject* names  # The function's, and then its arrays'.


cdef Form declare(str name, operation, str arrays) except *
cdef int transposition(const Form* form, Place place, char trans) except -1 nogil
cdef int run(
    const Form* form, Place place, int flags, Stack* stacks, double number=*, double parameter=*
) except -1 nogil
