from libcpp.string cimport string


cdef extern from "batchla/vendor/driver.hpp" namespace "batchla" nogil:
    enum:
        CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_NOT_INITIALIZED
        CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, CUDA_ERROR_NOT_SUPPORTED
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO
        CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_DEVICE, CU_MEMHOSTALLOC_PORTABLE
        CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        CU_STREAM_CAPTURE_MODE_RELAXED

    struct PoolProperties:
        int allocation_type, location_type, device

    cppclass Driver:
        string missing
        void open(void* library)
        int cuInit(unsigned flags)
        int cuDriverGetVersion(int* version)
        int cuGetErrorString(int status, const char** text)
        int cuDeviceGetCount(int* count)
        int cuDeviceGetName(char* name, int length, int device)
        int cuDeviceGetAttribute(int* value, int attribute, int device)
        int cuDevicePrimaryCtxRetain(void** context, int device)
        int cuCtxPushCurrent_v2(void* context)
        int cuCtxPopCurrent_v2(void** context)
        int cuCtxSynchronize()
        int cuModuleLoadData(void** module, const void* image)
        int cuModuleGetFunction(void** function, void* module, const char* name)
        int cuFuncSetAttribute(void* function, int attribute, int value)
        int cuLaunchKernel(
            void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
            unsigned block_y, unsigned block_z, unsigned shared, void* stream, void** arguments,
            void** extra,
        )
        int cuLaunchCooperativeKernel(
            void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
            unsigned block_y, unsigned block_z, unsigned shared, void* stream, void** arguments,
        )
        int cuMemPoolCreate(void** pool, const PoolProperties* properties)
        int cuMemPoolSetAttribute(void* pool, int attribute, void* value)
        int cuMemAllocFromPoolAsync(size_t* address, size_t nbytes, void* pool, void* stream)
        int cuMemFreeAsync(size_t address, void* stream)
        int cuMemAlloc_v2(size_t* address, size_t nbytes)
        int cuMemFree_v2(size_t address)
        int cuMemHostAlloc(void** address, size_t nbytes, unsigned flags)
        int cuMemsetD8Async(size_t to, unsigned char value, size_t nbytes, void* stream)
        int cuMemsetD32Async(size_t to, unsigned value, size_t count, void* stream)
        int cuMemcpyAsync(size_t to, size_t source, size_t nbytes, void* stream)
        int cuPointerGetAttribute(void* value, int attribute, size_t address)
        int cuStreamSynchronize(void* stream)
        int cuStreamIsCapturing(void* stream, int* status)
        int cuStreamWaitEvent(void* stream, void* event, unsigned flags)
        int cuEventCreate(void** event, unsigned flags)
        int cuEventRecord(void* event, void* stream)
        int cuEventSynchronize(void* event)
        int cuEventDestroy_v2(void* event)
        int cuThreadExchangeStreamCaptureMode(int* mode)


cdef struct Device:
    void* context
    void* pool
    bint lacks_pools  # As a fractional virtual GPU does.
    bint has_tensor_cores  # That are fast in double precision.
    int arch, sms, shared_limit


cdef Driver cu

cdef int check(int status) except -1 nogil
cdef Device* device_at(int ordinal) except NULL nogil
cdef int device_of(size_t address) except -2 nogil
cdef int enter(int ordinal) except -1 nogil
cdef void leave(int ordinal) noexcept nogil
cdef bint usable() noexcept nogil
