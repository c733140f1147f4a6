"""The `cusolver` back end's general eigenproblems, one matrix at a time.

It always finds the vectors, so that batchla's own kernel can check them, and solve anew if need be.
"""

from libcpp.vector cimport vector

from batchla._backends.lapack_style.cusolver_spectral cimport data_type
from batchla._backends.launchers cimport eig
from batchla._core.call cimport (
    Arena, Operand, bytes_of, complex_dtype, kA, kB, kC, kInt32, kNormBits, kPrior, kRepairEig, kX,
    packed, reserve, set_routine, transposed, without_operands,
)
from batchla._plans cimport passes
from batchla._runtime.driver cimport check, cu
from batchla.vendor.constants cimport CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR


cdef int scale_down(const Call* call, Operand bits, Operand to) except -1 nogil:
    cdef Call step = without_operands(call)
    step.operands[kA], step.operands[kNormBits], step.operands[kX] = call.operands[kA], bits, to
    check(cu.cuMemsetD8Async(<size_t>bits.data, 0, call.count * sizeof(int), call.stream))
    passes.apply(&step, passes.kMeasure)
    return passes.apply(&step, passes.kScaleDown)


cdef int64 solve(CusolverApi* api, Handles handles, const Call* call, char* memory) except -1 nogil:
    """Return the bytes of scratch memory that it needs, and work only if it is given those."""
    cdef int n = call.operands[kA].rows
    cdef int kind = data_type(call.dtype), complex_kind = data_type(complex_dtype(call.dtype))
    cdef Arena arena = Arena(memory, 0)
    cdef Operand a = transposed(packed(&arena, call, n, n, call.dtype))
    cdef Operand v = transposed(packed(&arena, call, n, n, call.dtype))
    cdef Operand w = packed(&arena, call, n, 1, complex_dtype(call.dtype))
    cdef Operand info = packed(&arena, call, 1, 1, kInt32)
    cdef Call repair = call[0]
    set_routine(&repair, kRepairEig, 0)
    repair.operands[kB], repair.operands[kC], repair.operands[kPrior] = v, w, info
    cdef size_t on_device = 0, on_host = 0
    cdef vector[char] host_work
    cdef int64 i
    cdef void* options = NULL
    cdef void* handle = handles.take(call)
    try:
        handles.check(api.cusolverDnCreateParams(&options))
        handles.check(api.cusolverDnXgeev_bufferSize(
            handle, options, CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR, n, kind, a.data,
            n, complex_kind, w.data, kind, NULL, n, kind, v.data, n, kind, &on_device, &on_host,
        ))
        work = reserve(&arena, on_device)
        if memory == NULL:
            return arena.used
        host_work.resize(on_host)
        scale_down(call, info, a)
        for i in range(call.count):
            check(cu.cuMemsetD8Async(<size_t>work, 0, on_device, call.stream))
            handles.check(api.cusolverDnXgeev(
                handle, options, CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR, n, kind,
                a.data + i * bytes_of(a), n, complex_kind, w.data + i * bytes_of(w), kind, NULL, n,
                kind, v.data + i * bytes_of(v), n, kind, work, on_device, host_work.data(), on_host,
                <int*>info.data + i,
            ))
            check(cu.cuStreamSynchronize(call.stream))  # It may still be using the host's memory.
    finally:
        api.cusolverDnDestroyParams(options)
        handles.give(call, handle)
    return eig.in_scratch.run(&repair)


cdef int64 repair_scratch(Call call) except -1 nogil:
    set_routine(&call, kRepairEig, 0)
    return eig.in_scratch.scratch(&call)
