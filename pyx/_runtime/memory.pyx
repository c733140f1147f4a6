"""Scratch and array memory. On a GPU both are stream-ordered, from one pool for each device."""

from libc.stdlib cimport free, malloc
from libc.string cimport memset

from batchla._runtime.driver cimport (
    CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_DEVICE, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
    CU_STREAM_CAPTURE_MODE_RELAXED, Device, PoolProperties, check, cu, device_at, enter, leave,
    usable,
)
from batchla._runtime.streams cimport synchronize

# Freed memory up to this much stays in the pool: taking it back from the driver is slow.
cdef unsigned long long KEPT_BYTES = 1 << 30


cdef int create_pool(Device* device, int ordinal) except -1:
    cdef PoolProperties properties
    if device.pool == NULL:
        memset(&properties, 0, sizeof(properties))
        properties.allocation_type = CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location_type = CU_MEM_LOCATION_TYPE_DEVICE
        properties.device = ordinal
        check(cu.cuMemPoolCreate(&device.pool, &properties))
        check(cu.cuMemPoolSetAttribute(device.pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &KEPT_BYTES))


cdef size_t allocate(int ordinal, size_t nbytes, void* stream) except 0 nogil:
    cdef Device* device = device_at(ordinal)
    cdef size_t address = 0
    if device.pool == NULL:
        with gil:
            create_pool(device, ordinal)
    check(cu.cuMemAllocFromPoolAsync(&address, max(nbytes, <size_t>1), device.pool, stream))
    return address


cdef char* take_scratch(const Call* call, int64 nbytes) except NULL nogil:
    """Allocate where the call runs. Its device must be current."""
    cdef char* data
    if call.allocator:
        data = call.allocator.take(call.allocator.context, max(nbytes, 1), call.device, call.stream)
    elif call.device >= 0:
        data = <char*>allocate(call.device, nbytes, call.stream)
    else:
        data = <char*>malloc(max(nbytes, 1))
    if data == NULL:
        with gil:
            raise MemoryError(f"Could not allocate {nbytes} bytes of scratch memory.")
    return data


cdef void give_scratch(const Call* call, char* data) noexcept nogil:
    if call.allocator:
        call.allocator.give(call.allocator.context, data, call.device, call.stream)
    elif call.device >= 0:
        cu.cuMemFreeAsync(<size_t>data, call.stream)
    else:
        free(data)


cdef class Buffer:
    """Device memory that is allocated and freed in the order of the default stream."""

    cdef readonly size_t ptr
    cdef readonly int device

    def __cinit__(self, size_t nbytes, int device):
        device_at(device)
        self.device = device
        with nogil:
            enter(device)
            try:
                self.ptr = allocate(device, nbytes, NULL)
            finally:
                leave(device)

    def __dealloc__(self):
        # The garbage collector may come here while this thread captures a graph.
        cdef int mode = CU_STREAM_CAPTURE_MODE_RELAXED
        if self.ptr and usable():
            enter(self.device)
            cu.cuThreadExchangeStreamCaptureMode(&mode)
            cu.cuMemFreeAsync(self.ptr, NULL)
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
