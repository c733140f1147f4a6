"""Launches batchla's kernels, and loads each one the first time that a device needs it."""

from libcpp.mutex cimport mutex
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map

from batchla._runtime.driver cimport (
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, check,
    cu, device_at,
)
from batchla._runtime.memory cimport give_scratch, take_scratch
from batchla._core.call cimport ceil_div, kFamilyNames

from batchla._runtime import compiler

cdef unordered_map[string, void*] loaded
cdef mutex loaded_lock
cdef dict generated = {}


cdef tuple kernel_of(Spec spec):
    """Return the name of a kernel's entry point and its fields, which is what `cubin` takes."""
    return "passes" if spec.tier == kPassTier else kFamilyNames[spec.family].decode(), spec


cdef void* load(str entry, definition, int device, int shared_bytes, bytes image=None) except NULL:
    cdef void* module = NULL
    cdef void* function = NULL
    arch = device_at(device).arch
    image = image or compiler.cubin(entry, definition, arch)
    if cu.cuModuleLoadData(&module, <char*>image):
        # The cache may hold the work of a compiler that is too new for this driver.
        image = compiler.cubin(entry, definition, arch, reuse=False)
        check(cu.cuModuleLoadData(&module, <char*>image))
    check(cu.cuModuleGetFunction(&function, module, "batchla_kernel"))
    attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    check(cu.cuFuncSetAttribute(function, attribute, shared_bytes))
    return function


cdef string key_of(const Spec* spec, int device) noexcept nogil:
    return string(<const char*>spec, sizeof(Spec)).append(<const char*>&device, sizeof(device))


cdef void* find(const Spec* spec, int device) noexcept nogil:
    loaded_lock.lock()
    cdef void* function = loaded[key_of(spec, device)]
    loaded_lock.unlock()
    return function


cdef void* load_spec(const Spec* spec, int device, bytes image=None) except NULL:
    """Threads that race here each load a copy, which is harmless."""
    entry, fields = kernel_of(spec[0])
    shared_bytes = device_at(device).shared_limit * (spec.tier != kPassTier)
    cdef void* function = load(entry, fields, device, shared_bytes, image)
    loaded_lock.lock()
    loaded[key_of(spec, device)] = function
    loaded_lock.unlock()
    return function


cdef void* load_source(str entry, str source, int device) except NULL:
    """Return the kernel that follows an entry point's header. The device must be current."""
    if (entry, source, device) not in generated:
        function = load(entry, source, device, device_at(device).shared_limit)
        generated[entry, source, device] = <size_t>function
    return <void*><size_t>generated[entry, source, device]


cdef void* function_for(const Spec* spec, int device) except NULL nogil:
    cdef void* function = find(spec, device)
    if function == NULL:
        with gil:
            function = load_spec(spec, device)
    return function


cdef char* take_nothing(void* rehearsal, int64 nbytes, int device, void* stream) noexcept nogil:
    return <char*>rehearsal


cdef void give_nothing(void* rehearsal, char* memory, int device, void* stream) noexcept nogil:
    pass


cdef Call rehearsal_of(const Call* call, Rehearsal* rehearsal) noexcept nogil:
    """Return a copy that takes no memory, and whose launches only list the kernels they lack."""
    cdef Call copy = call[0]
    rehearsal.allocator = Allocator(take_nothing, give_nothing, rehearsal)
    copy.allocator = &rehearsal.allocator  # Its stream stays, since back ends ask about that.
    return copy


cdef bint is_rehearsal(const Call* call) noexcept nogil:
    return call.allocator != NULL and call.allocator.take == take_nothing


cdef int note(const Spec* spec, const Call* call) except -1 nogil:
    if find(spec, call.device) == NULL:
        (<Rehearsal*>call.allocator.context).kernels.push_back(spec[0])
    return 0


cdef int load_together(const Rehearsal* rehearsal, int device) except -1 with gil:
    """Compile a rehearsal's kernels side by side."""
    cdef Spec spec
    cdef size_t i
    specs = {
        key_of(&rehearsal.kernels[i], device): rehearsal.kernels[i]
        for i in range(rehearsal.kernels.size())
    }.values()
    images = compiler.cubins([kernel_of(each) for each in specs], device_at(device).arch)
    for spec, image in zip(specs, images):
        load_spec(&spec, device, image)
    return 0


cdef int launch_function(
    void* function, const Call* call, const void* argument, Dim grid, Dim block, int shared_bytes
) except -1 nogil:
    """Launch on the call's stream."""
    cdef void* arguments[2]
    arguments[0], arguments[1] = <void*>call, <void*>argument
    if call.stream == <void*>LOAD_ONLY:
        return 0
    return check(
        cu.cuLaunchKernel(
            function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes,
            call.stream, arguments, NULL,
        )
    )


cdef int launch(
    const Spec* spec, const Call* call, Dim grid, Dim block, int shared_bytes, int argument
) except -1 nogil:
    """The family's entry point says what `argument` is."""
    if is_rehearsal(call):
        return note(spec, call)
    cdef void* function = function_for(spec, call.device)
    return launch_function(function, call, &argument, grid, block, shared_bytes)


cdef int blocks_per_matrix(const Call* call, int64 useful) except -1 nogil:
    """Share out the SMs, since each is sure to hold one block."""
    cdef int64 share = device_at(call.device).sms // call.count
    return max(1, min(share, useful, <int64>kMaxCooperating))


cdef int launch_cooperative(
    const Spec* spec, Call call, int size, int shared_bytes, int64 channel_bytes
) except -1 nogil:
    """Launch up to `size` blocks for each matrix. See include/batchla/simt/cooperative.cuh."""
    cdef Dim block = Dim(spec.warps * kWarp, 1, 1)
    if size == 1 or is_rehearsal(&call):
        return launch(spec, &call, Dim(call.count, 1, 1), block, shared_bytes, 0)
    cdef int argument = 0
    cdef void* arguments[2]
    arguments[0], arguments[1] = &call, &argument
    call.sync_bytes = sizeof(BarrierState) * (1 + ceil_div(channel_bytes, sizeof(BarrierState)))
    cdef int64 nbytes = call.count * call.sync_bytes
    call.sync_memory = take_scratch(&call, nbytes)
    try:
        check(cu.cuMemsetD8Async(<size_t>call.sync_memory, 255, nbytes, call.stream))
        status = cu.cuLaunchCooperativeKernel(
            function_for(spec, call.device), call.count, size, 1, block.x, 1, 1, shared_bytes,
            call.stream, arguments,
        )
    finally:
        give_scratch(&call, call.sync_memory)
    if status == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
        # The stream has only some of the device's SMs, as one of a green context does.
        return launch_cooperative(spec, call, size // 2, shared_bytes, channel_bytes)
    return check(status)
