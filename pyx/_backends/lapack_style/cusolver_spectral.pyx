"""The `cusolver` back end's SVD and eigendecomposition.

Each function returns the bytes of workspace that it needs, and works only if the job has one.
"""

from libcpp.vector cimport vector

from batchla._plans cimport passes
from batchla._backends.lapack_style.staged cimport matrix_at
from batchla._runtime.driver cimport check, cu
from batchla._core.call cimport (
    FULL_U_ROWS, Arena, Call, Operand, ceil_div, conjugated, itemsize, kA, kComplete, kEigh, kInfo,
    kValues, kVectors, kVh, kX, narrow, packed, real_dtype, reserve,
)
from batchla.vendor.constants cimport (
    CUBLAS_FILL_MODE_LOWER, CUDA_C_32F, CUDA_C_64F, CUDA_R_32F, CUDA_R_64F,
    CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR,
)

cdef enum:
    # The batched routines have failed at 65,536 matrices, and count their workspace in 32 bits.
    MAX_MATRICES = 16384
    MAX_ELEMENTS = 1 << 26
    # Above this, syevjBatched is slower than XsyevBatched. Below, the latter's workspace is huge.
    LARGEST_JACOBI = 32

cdef int[4] DATA_TYPES = [CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F]


cdef int data_type(int dtype) noexcept nogil:
    return DATA_TYPES[dtype]


cdef int mode_of(const Call* call) noexcept nogil:
    return CUSOLVER_EIG_MODE_VECTOR if call.flags & kVectors else CUSOLVER_EIG_MODE_NOVECTOR


cdef int64 gesvdj(CusolverApi* api, Handles handles, Job job) except -1 nogil:
    cdef const Operand* x = job.call.operands
    cdef int m = x[kA].rows, n = x[kA].cols, mode = mode_of(&job.call), dtype = job.call.dtype
    cdef int economy = not job.call.flags & kComplete, elements = 0
    cdef Arena arena = Arena(job.workspace, 0)
    # cuSOLVER writes V by columns, which is the conjugate of V^H by rows.
    cdef Operand v = packed(&arena, &job.call, n, n, dtype)
    cdef void* options = NULL
    handles.check(api.cusolverDnCreateGesvdjInfo(&options))
    try:
        if m <= FULL_U_ROWS:
            handles.check(api.gesvdjBatched_bufferSize[dtype](
                job.handle, mode, m, n, x[kA].data, m, x[kValues].data, x[kX].data, m, v.data, n,
                &elements, options, job.call.count,
            ))
        else:
            handles.check(api.gesvdj_bufferSize[dtype](
                job.handle, mode, economy, m, n, x[kA].data, m, x[kValues].data, x[kX].data, m,
                v.data, n, &elements, options,
            ))
        work = reserve(&arena, <int64>elements * itemsize(dtype))
        if job.workspace and m <= FULL_U_ROWS:
            handles.check(api.gesvdjBatched[dtype](
                job.handle, mode, m, n, x[kA].data, m, x[kValues].data, x[kX].data, m, v.data, n,
                work, elements, <int*>x[kInfo].data, options, job.call.count,
            ))
        elif job.workspace:
            for i in range(job.call.count):
                handles.check(api.gesvdj[dtype](
                    job.handle, mode, economy, m, n, matrix_at(&x[kA], i), m,
                    matrix_at(&x[kValues], i), matrix_at(&x[kX], i), m, matrix_at(&v, i), n, work,
                    elements, <int*>matrix_at(&x[kInfo], i), options,
                ))
    finally:
        api.cusolverDnDestroyGesvdjInfo(options)
    if job.workspace and job.call.flags & kVectors:
        passes.convert(&job.call, conjugated(v), x[kVh])
    return arena.used


cdef int64 syevj(CusolverApi* api, Handles handles, Job job) except -1 nogil:
    cdef const Operand* x = job.call.operands
    cdef int n = x[kA].rows, mode = mode_of(&job.call), dtype = job.call.dtype, elements = 0
    cdef void* options = NULL
    handles.check(api.cusolverDnCreateSyevjInfo(&options))
    try:
        handles.check(api.evjBatched_bufferSize[dtype](
            job.handle, mode, CUBLAS_FILL_MODE_LOWER, n, x[kA].data, n, x[kValues].data, &elements,
            options, job.call.count,
        ))
        if job.workspace:
            handles.check(api.evjBatched[dtype](
                job.handle, mode, CUBLAS_FILL_MODE_LOWER, n, x[kA].data, n, x[kValues].data,
                job.workspace, elements, <int*>x[kInfo].data, options, job.call.count,
            ))
    finally:
        api.cusolverDnDestroySyevjInfo(options)
    return <int64>elements * itemsize(dtype)


cdef int64 xsyev(CusolverApi* api, Handles handles, Job job) except -1 nogil:
    cdef const Operand* x = job.call.operands
    cdef int n = x[kA].rows, mode = mode_of(&job.call)
    cdef int kind = DATA_TYPES[job.call.dtype], real = DATA_TYPES[real_dtype(job.call.dtype)]
    cdef size_t on_device = 0, on_host = 0
    cdef vector[char] host_work
    cdef void* options = NULL
    handles.check(api.cusolverDnCreateParams(&options))
    try:
        handles.check(api.cusolverDnXsyevBatched_bufferSize(
            job.handle, options, mode, CUBLAS_FILL_MODE_LOWER, n, kind, x[kA].data, n, real,
            x[kValues].data, kind, &on_device, &on_host, job.call.count,
        ))
        if job.workspace:
            host_work.resize(on_host)
            passes.apply(&job.call, passes.kPerturb)
            # Some versions read their workspace before they write it.
            check(cu.cuMemsetD8Async(<size_t>job.workspace, 0, on_device, job.call.stream))
            handles.check(api.cusolverDnXsyevBatched(
                job.handle, options, mode, CUBLAS_FILL_MODE_LOWER, n, kind, x[kA].data, n, real,
                x[kValues].data, kind, job.workspace, on_device, host_work.data(), on_host,
                <int*>x[kInfo].data, job.call.count,
            ))
            passes.apply(&job.call, passes.kUnperturb)
    finally:
        api.cusolverDnDestroyParams(options)
    return on_device


cdef int64 decompose_part(CusolverApi* api, Handles handles, Job job) except -1 nogil:
    if job.call.routine != kEigh:
        return gesvdj(api, handles, job)
    if job.call.operands[kA].rows > LARGEST_JACOBI and api.cusolverDnXsyevBatched:
        return xsyev(api, handles, job)
    return syevj(api, handles, job)


cdef int64 decompose(CusolverApi* api, Handles handles, const Job* job) except -1 nogil:
    cdef const Operand* a = &job.call.operands[kA]
    cdef int64 most = max(1, min(MAX_ELEMENTS // (a.rows * a.cols), <int>MAX_MATRICES))
    cdef int64 parts = ceil_div(job.call.count, most), nbytes = 1, i
    cdef Job part
    # The last two parts have the only sizes that there are.
    for i in range(0 if job.workspace else max(parts - 2, 0), parts):
        part = job[0]
        narrow(&part.call, 0, i * most, min(most, job.call.count - i * most))
        nbytes = max(nbytes, decompose_part(api, handles, part))
    return nbytes
