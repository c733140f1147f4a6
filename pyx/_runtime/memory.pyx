"""Scratch and array memory. On a GPU both are stream-ordered, from one pool for each device."""

from libc.stdlib cimport free, malloc
from libc.string cimport memset
from posix.mman cimport MADV_HUGEPAGE, madvise

from batchla._runtime.driver cimport (
    CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_DEVICE, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
    CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_NOT_SUPPORTED, CUDA_ERROR_OUT_OF_MEMORY, Device,
    PoolProperties, check, cu, device_at, enter, leave, usable,
)
from batchla._runtime.streams cimport synchronize

cdef enum:
    HUGE_PAGE = 1 << 21

# Freed memory up to this much stays in the pool: taking it back from the driver is slow.
cdef unsigned long long KEPT_BYTES = 1 << 30
# The memory of dropped arrays that a stream may still be using is *retired*. It is freed after a
# wait for the whole device, which is worth making for so many bytes or arrays.
cdef size_t MAX_RETIRED_BYTES = 1 << 28, MAX_RETIRED_ARRAYS = 4096
cdef dict retired = {}  # The addresses, by device.
cdef dict retired_bytes = {}


cdef int create_pool(Device* device, int ordinal) except -1:
    cdef PoolProperties properties
    if device.pool:
        return 0
    memset(&properties, 0, sizeof(properties))
    properties.allocation_type = CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location_type = CU_MEM_LOCATION_TYPE_DEVICE
    properties.device = ordinal
    status = cu.cuMemPoolCreate(&device.pool, &properties)
    device.lacks_pools = status == CUDA_ERROR_NOT_SUPPORTED
    if not device.lacks_pools:
        check(status)
        check(cu.cuMemPoolSetAttribute(device.pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &KEPT_BYTES))


cdef int try_allocate(Device* device, size_t* address, size_t nbytes, void* stream) noexcept nogil:
    if device.lacks_pools:
        return cu.cuMemAlloc_v2(address, nbytes)
    return cu.cuMemAllocFromPoolAsync(address, nbytes, device.pool, stream)


cdef size_t allocate(int ordinal, size_t nbytes, void* stream) except 0 nogil:
    """The device must be current, as for `release`."""
    cdef Device* device = device_at(ordinal)
    cdef size_t address = 0
    if device.pool == NULL and not device.lacks_pools:
        with gil:
            create_pool(device, ordinal)
    nbytes = max(nbytes, <size_t>1)
    cdef int status = try_allocate(device, &address, nbytes, stream)
    if status == CUDA_ERROR_OUT_OF_MEMORY:
        free_retired(ordinal)
        status = try_allocate(device, &address, nbytes, stream)
    check(status)
    return address


cdef int release(int ordinal, size_t address, void* stream) except -1 nogil:
    if device_at(ordinal).lacks_pools:
        cu.cuStreamSynchronize(stream)
        cu.cuMemFree_v2(address)
    else:
        cu.cuMemFreeAsync(address, stream)
    return 0


cdef bint would_break_a_capture() noexcept nogil:
    """Whether a blocking stream is being captured, which forbids any use of the default stream."""
    cdef int capturing = 0
    return cu.cuStreamIsCapturing(NULL, &capturing) != 0


cdef int free_retired(int ordinal) except -1 with gil:
    if ordinal not in retired or would_break_a_capture():
        return 0
    addresses, retired_bytes[ordinal] = retired.pop(ordinal), 0
    with nogil:
        check(cu.cuCtxSynchronize())
    for address in addresses:
        release(ordinal, address, NULL)


cdef char* take_scratch(const Call* call, int64 nbytes) except NULL nogil:
    """Allocate where the call runs. Its device must be current."""
    cdef char* data
    if call.allocator:
        data = call.allocator.take(call.allocator.context, max(nbytes, 1), call.device, call.stream)
    elif call.device >= 0:
        data = <char*>allocate(call.device, nbytes, call.stream)
    else:
        data = <char*>malloc(max(nbytes, 1))
        if data and nbytes >= 2 * HUGE_PAGE:  # Or the first touch of each page would cost the most.
            skipped = -<size_t>data & (HUGE_PAGE - 1)
            madvise(data + skipped, nbytes - skipped, MADV_HUGEPAGE)
    if data == NULL:
        with gil:
            raise MemoryError(f"Could not allocate {nbytes} bytes of scratch memory.")
    return data


cdef void give_scratch(const Call* call, char* data) noexcept nogil:
    if call.allocator:
        call.allocator.give(call.allocator.context, data, call.device, call.stream)
    elif call.device >= 0:
        release(call.device, <size_t>data, call.stream)
    else:
        free(data)


cdef class Buffer:
    """Device memory that is allocated and freed in the order of the default stream.

    `loans` counts the other libraries that may have queued work on it, on streams of their own.
    """

    cdef readonly size_t ptr, nbytes
    cdef readonly int device
    cdef public Py_ssize_t loans

    def __cinit__(self, size_t nbytes, int device):
        self.device, self.nbytes = device, nbytes
        enter(device)
        try:
            if retired_bytes.get(device, 0) >= MAX_RETIRED_BYTES:
                free_retired(device)
            with nogil:
                self.ptr = allocate(device, nbytes, NULL)
        finally:
            leave(device)

    def __dealloc__(self):
        # The garbage collector may come here while this thread captures a graph.
        cdef int mode = CU_STREAM_CAPTURE_MODE_RELAXED
        if not self.ptr or not usable():
            return
        enter(self.device)
        cu.cuThreadExchangeStreamCaptureMode(&mode)
        if self.loans or would_break_a_capture():
            retired.setdefault(self.device, []).append(self.ptr)
            weight = max(self.nbytes, MAX_RETIRED_BYTES // MAX_RETIRED_ARRAYS)
            retired_bytes[self.device] = retired_bytes.get(self.device, 0) + weight
        else:
            release(self.device, self.ptr, NULL)
        cu.cuThreadExchangeStreamCaptureMode(&mode)
        leave(self.device)


def copy_and_wait(size_t to, size_t source, size_t nbytes, int device, size_t stream):
    """Copy between the host and a device, in either direction."""
    with nogil:
        enter(device)
        status = cu.cuMemcpyAsync(to, source, nbytes, <void*>stream) if nbytes else 0
        leave(device)
        check(status)
    synchronize(device, stream)
