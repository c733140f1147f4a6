"""cuSOLVER's LU routines, one matrix at a time: for few, large or non-square matrices."""

from batchla._backends.cublas cimport operation
from batchla._backends.staged cimport Job, Staged, matrix_at
from batchla._cuda.handles cimport Handles, handles_for
from batchla._record cimport Call, int64, itemsize, kA, kFactored

from batchla._cuda.libraries import load_library

cdef CusolverApi api
api.open(<void*><size_t>load_library("cusolver"))
if not api.missing.empty():
    raise RuntimeError(f"cuSOLVER lacks {api.missing.decode()}. Install CUDA 12's or a later one.")

cdef Handles handles = handles_for(
    "cuSOLVER", api.cusolverDnCreate, api.cusolverDnSetStream, CUSOLVER_STATUS_ALLOC_FAILED
)


cdef class Cusolver(Staged):
    cdef int64 workspace(self, const Call* call) except -1 nogil:
        cdef int m = call.operands[kA].rows, n = call.operands[kA].cols, elements = 0
        if call.flags & kFactored:
            return 0
        cdef void* handle = handles.take(call)
        cdef int status = api.getrf_bufferSize[call.dtype](handle, m, n, NULL, m, &elements)
        handles.give(call, handle)
        handles.check(status)
        return <int64>elements * itemsize(call.dtype)

    cdef int begin(self, Job* job) except -1 nogil:
        job.handle = handles.take(&job.call)
        return 0

    cdef void end(self, Job* job) noexcept nogil:
        handles.give(&job.call, job.handle)

    cdef int getrf(self, Job* job, bint pivoting) except -1 nogil:
        cdef int m = job.a.rows, n = job.a.cols
        cdef int64 i
        for i in range(job.call.count):
            handles.check(
                api.getrf[job.call.dtype](
                    job.handle, m, n, matrix_at(&job.a, i), m, job.workspace,
                    job.pivots + i * min(m, n) if pivoting else NULL, job.info,
                )
            )
        return 0

    cdef int getrs(self, Job* job, int trans) except -1 nogil:
        cdef int n = job.a.rows
        cdef int64 i
        for i in range(job.call.count):
            handles.check(
                api.getrs[job.call.dtype](
                    job.handle, operation(trans), n, job.b.cols, matrix_at(&job.a, i), n,
                    job.pivots + i * n, matrix_at(&job.b, i), n, job.info,
                )
            )
        return 0


backend = Cusolver()
