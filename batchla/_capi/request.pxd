from batchla._core.call cimport Call, int64

cdef enum:
    NO_SLOT = -1


# An argument as (batch, rows, columns). Strides count bytes.
cdef struct Stack:
    char* data
    int64 extent[3]
    int64 stride[3]
    int dtype


cdef struct Place:
    bint on_gpu
    void* stream


# A call whose arguments are being checked and added.
cdef struct Request:
    Call call
    const char* name
    bint on_gpu
    int64 sizes[4]  # Of m, n, r and k. Negative until known.


cdef int start(
    Request* request, const char* name, int routine, int flags, Place place, Stack a, Stack info
) except -1 nogil
cdef int add(
    Request* request, const char* name, Stack x, const char* core, int read, int written
) except -1 nogil
cdef int refuse(const Request* request, const char* reason) except -1 nogil
cdef int submit(Request* request) except -1 nogil
