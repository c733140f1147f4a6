"""Checks the arguments of a call from Cython and runs it. Only an error takes the GIL."""

from libc.limits cimport INT_MAX
from libc.string cimport memset, strlen

from batchla._runtime.driver cimport device_of
from batchla._dispatch.chunks cimport dispatch
from batchla._core.call cimport Operand, int64, itemsize, kInfo, kInt32, real_dtype
from batchla._dispatch.routes cimport BY_DEFAULT, route

from batchla._frontend.errors import LinAlgError
from batchla._dispatch.routes import why_unavailable
from batchla._dispatch.preferences import HOST_ORDER

cdef enum:
    M, N, R, K


cdef int size_index(char letter) noexcept nogil:
    return M if letter == b"m" else N if letter == b"n" else R if letter == b"r" else K


cdef int refuse(const Request* request, const char* reason) except -1 nogil:
    with gil:
        raise ValueError(f"{label(request)}: {reason.decode()}")


cdef str label(const Request* request):
    return ("device_" if request.on_gpu else "") + request.name.decode()


cdef int fail(const Request* request, const char* name, const char* reason) except -1 nogil:
    with gil:
        raise ValueError(f"{label(request)}: {name.decode()} {reason.decode()}")


cdef int mismatch(const Request* request, const char* name, Stack x, const char* core) except -1:
    cdef int axis
    cdef list shape = [x.extent[0]], expected = [request.call.count]
    for axis in range(<int>strlen(core)):
        shape.append(x.extent[axis + 1])
        expected.append(request.sizes[size_index(core[axis])])
    found = f"{label(request)}: {name.decode()} has shape {tuple(shape)}, but"
    if <bytes>core == b"nn" and x.extent[1] != x.extent[2]:
        raise LinAlgError(f"{found} its matrices must be square.")
    raise ValueError(f"{found} must have shape {tuple(expected)} to match info and the others.")


cdef int start(
    Request* request, const char* name, int routine, int flags, Place place, Stack a, Stack info
) except -1 nogil:
    """`a` gives the dtype and the sizes, and `info` the batch's count."""
    cdef Call* call = &request.call
    memset(call, 0, sizeof(Call))
    request.name, request.on_gpu = name, place.on_gpu
    request.sizes[<int>M], request.sizes[<int>N] = a.extent[1], a.extent[2]
    request.sizes[<int>R], request.sizes[<int>K] = min(a.extent[1], a.extent[2]), -1
    call.routine, call.flags, call.dtype = routine, flags, a.dtype
    call.ndim, call.count, call.extent[0] = 1, info.extent[0], info.extent[0]
    call.device, call.stream = -1, place.stream
    return add(request, "info", info, "", NO_SLOT, kInfo)


cdef int locate(Request* request, const char* name, Stack x) except -1 nogil:
    cdef int device = device_of(<size_t>x.data)
    if device < 0:
        fail(request, name, "does not point to GPU memory.")
    if 0 <= request.call.device != device:
        fail(request, name, "is on another GPU than info.")
    if <size_t>x.data % itemsize(x.dtype):
        fail(request, name, "is not aligned to the size of its elements.")
    request.call.device = device
    return 0


cdef int add(
    Request* request, const char* name, Stack x, const char* core, int read, int written
) except -1 nogil:
    """Put x in one slot or two. `core` is as for an `Argument`."""
    cdef Call* call = &request.call
    cdef int64* size
    cdef int axis
    if min(x.extent[0], x.extent[1], x.extent[2]) < 0:
        fail(request, name, "has a negative size.")
    if <double>max(x.extent[1], 1) * max(x.extent[2], 1) > INT_MAX:
        fail(request, name, "is too large: one matrix must hold fewer than 2**31 elements.")
    if x.dtype != kInt32 and real_dtype(x.dtype) != real_dtype(call.dtype):
        with gil:
            raise TypeError(f"{label(request)}: {name.decode()} must have the matrices' precision.")
    cdef bint fits = x.extent[0] == call.count or x.extent[0] == 1 and written == NO_SLOT
    for axis in range(<int>strlen(core)):
        size = &request.sizes[size_index(core[axis])]
        if size[0] < 0:
            size[0] = x.extent[axis + 1]
        fits &= size[0] == x.extent[axis + 1]
    if not fits:
        with gil:
            mismatch(request, name, x, core)
    cdef bint empty = x.extent[0] == 0 or x.extent[1] == 0 or x.extent[2] == 0
    for axis in range(3):
        if x.extent[axis] <= 1:
            x.stride[axis] = 0
        elif x.stride[axis] == 0 and written != NO_SLOT and not empty:
            fail(request, name, "is written to, but has elements that share memory.")
    if request.on_gpu and not empty:
        locate(request, name, x)

    cdef Operand operand
    memset(&operand, 0, sizeof(operand))
    operand.data, operand.dtype, operand.batch_stride[0] = x.data, x.dtype, x.stride[0]
    operand.rows, operand.cols = x.extent[1], x.extent[2]
    operand.row_stride, operand.col_stride = x.stride[1], x.stride[2]
    if read != NO_SLOT:
        call.operands[read] = operand
    if written != NO_SLOT:
        call.operands[written] = operand
    return 0


cdef int submit(Request* request) except -1 nogil:
    if request.call.count == 0:
        return 0
    return dispatch(&request.call, route(&request.call, BY_DEFAULT, False), 1)


# Loading a back end takes the GIL, so it is not left to the first call.
for _name in HOST_ORDER:
    why_unavailable(_name)
