"""The CUDA driver and its devices, opened at first use."""

from posix.dlfcn cimport RTLD_NOW, dlopen

from libcpp.vector cimport vector

import os

from batchla._runtime import libraries

cdef vector[Device] devices
cdef bint forked = False

OLDEST_ARCH = 75
FORKED = (
    "CUDA does not work in a process that was forked after CUDA started. "
    "Start it with multiprocessing's 'spawn' method instead."
)


def _after_fork():
    global forked
    forked = not devices.empty()


os.register_at_fork(after_in_child=_after_fork)


cdef int check(int status) except -1 nogil:
    cdef const char* text = NULL
    if status == 0:
        return 0
    cu.cuGetErrorString(status, &text)
    with gil:
        if status == CUDA_ERROR_OUT_OF_MEMORY:
            raise MemoryError(
                "The GPU is out of memory. Free some, or lower batchla.set_scratch_limit."
            )
        if status == CUDA_ERROR_NOT_INITIALIZED:
            raise RuntimeError(FORKED)
        raise RuntimeError(f"CUDA error {status}: {text.decode() if text else 'unknown'}")


# The two functions below keep the GIL throughout, which makes first use thread-safe.

cdef int start() except -1:
    cdef int count = 0, version = 0
    if forked:
        raise RuntimeError(FORKED)
    if not devices.empty():
        return 0
    cdef void* library = dlopen(os.fsencode(libraries.DRIVER), RTLD_NOW)
    if library == NULL:
        raise RuntimeError(
            "No NVIDIA driver was found (libcuda.so.1). Install one for CUDA 12 or later."
        )
    cu.open(library)
    if not cu.missing.empty():
        raise RuntimeError(
            f"The NVIDIA driver lacks {cu.missing.decode()}. Install one for CUDA 12 or later."
        )
    check(cu.cuInit(0))
    check(cu.cuDriverGetVersion(&version))
    libraries.driver_major = version // 1000
    check(cu.cuDeviceGetCount(&count))
    devices.resize(count)


cdef int open_device(int ordinal) except -1:
    start()
    if not 0 <= ordinal < <int>devices.size():
        raise ValueError(f"There is no GPU {ordinal}: this machine has {devices.size()}.")
    require_new_enough(ordinal)
    cdef Device* device = &devices[ordinal]
    device.arch = arch_of(ordinal)
    device.sms = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal)
    device.shared_limit = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, ordinal)
    slowdown = attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, ordinal)
    device.has_tensor_cores = device.arch >= 90 and slowdown <= 2
    check(cu.cuDevicePrimaryCtxRetain(&device.context, ordinal))


cdef int require_new_enough(int ordinal) except -1:
    name, arch = describe_devices()[ordinal]
    if arch < OLDEST_ARCH:
        raise RuntimeError(
            f"GPU {ordinal}, the {name}, is too old: it has compute capability {arch / 10}, and "
            f"batchla needs {OLDEST_ARCH / 10} or later."
        )


def usable_devices():
    """Return the ordinals of the GPUs that batchla can use. If there are none, raise why."""
    found = [i for i, (_, arch) in enumerate(describe_devices()) if arch >= OLDEST_ARCH]
    if not found:
        require_new_enough(0)
    return found


cdef int attribute(int which, int ordinal) except -1:
    cdef int value = 0
    check(cu.cuDeviceGetAttribute(&value, which, ordinal))
    return value


cdef int arch_of(int ordinal) except -1:
    major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal)
    return 10 * major + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal)


cdef Device* device_at(int ordinal) except NULL nogil:
    if forked or not 0 <= ordinal < <int>devices.size() or devices[ordinal].context == NULL:
        with gil:
            open_device(ordinal)
    return &devices[ordinal]


cdef int enter(int ordinal) except -1 nogil:
    """Make a device current until `leave`. A negative ordinal is the host."""
    if ordinal >= 0:
        check(cu.cuCtxPushCurrent_v2(device_at(ordinal).context))
    return 0


cdef void leave(int ordinal) noexcept nogil:
    cdef void* context
    if ordinal >= 0:
        cu.cuCtxPopCurrent_v2(&context)


cdef bint usable() noexcept nogil:
    return not forked


def describe_devices():
    """Return each GPU's name and compute capability, such as 90, and start no context."""
    cdef char name[256]
    start()
    found = []
    for ordinal in range(devices.size()):
        check(cu.cuDeviceGetName(name, sizeof(name), ordinal))
        found.append((name.decode(), arch_of(ordinal)))
    return found


cdef int device_of(size_t address) except -2 nogil:
    """Return the GPU whose memory is at an address, or -1."""
    cdef int ordinal = 0
    if forked or devices.empty():
        with gil:
            start()
    status = cu.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
    if status == CUDA_ERROR_INVALID_VALUE:
        return -1
    check(status)
    return max(ordinal, -1)


def device_of_pointer(size_t address):
    start()
    ordinal = device_of(address) if address else 0
    if ordinal < 0:
        raise ValueError(f"The address {address:#x} is not in a GPU's memory.")
    return ordinal
