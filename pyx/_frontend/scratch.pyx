"""Scratch memory from an array library's allocator, whose cache may hold all that a GPU has."""

from batchla._core.call cimport int64, kUint8
from batchla._frontend.view cimport View
from batchla._runtime.memory cimport allocate, release
from batchla._runtime.streams cimport is_capturing

cdef enum:
    SMALL_BYTES = 1 << 20  # Less comes from batchla's pool first, which is quicker to ask.


cdef class LibraryScratch:
    """`arrays` holds what is in use, by address. `error` is why an allocation failed."""


cdef char* take_from_library(LibraryScratch own, int64 nbytes, int device) except? NULL:
    cdef View view
    try:
        array, view = own.library.empty((nbytes,), <int>kUint8, device, own.stream)
    except (MemoryError, RuntimeError):  # PyTorch's shortage is the latter.
        return NULL
    own.arrays[view.ptr] = array
    return <char*>view.ptr


cdef char* take_from_pool(int64 nbytes, int device, void* stream) except? NULL:
    try:
        return <char*>allocate(device, nbytes, stream)
    except MemoryError:
        return NULL


cdef char* take(void* context, int64 nbytes, int device, void* stream) noexcept with gil:
    """What the library lacks may be in batchla's own pool, and the other way round."""
    cdef char* memory = NULL
    try:
        if nbytes < SMALL_BYTES:
            memory = take_from_pool(nbytes, device, stream)
        # A graph goes on using its scratch, which the library would give to other arrays.
        if memory == NULL and not is_capturing(device, <size_t>stream):
            memory = take_from_library(<LibraryScratch>context, nbytes, device)
        return memory if memory else <char*>allocate(device, nbytes, stream)
    except BaseException as error:
        (<LibraryScratch>context).error = error
        return NULL


cdef void give(void* context, char* memory, int device, void* stream) noexcept with gil:
    if (<LibraryScratch>context).arrays.pop(<size_t>memory, None) is None:
        release(device, <size_t>memory, stream)


cdef LibraryScratch scratch_from(library, stream):
    """`stream` is the user's, if any."""
    cdef LibraryScratch own = LibraryScratch.__new__(LibraryScratch)
    own.library, own.stream, own.arrays = library, stream, {}
    own.allocator.take, own.allocator.give, own.allocator.context = take, give, <void*>own
    return own
