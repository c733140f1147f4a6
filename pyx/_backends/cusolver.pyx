"""cuSOLVER: LU one matrix at a time, for few, large or non-square ones, and batched Cholesky."""

from batchla cimport _passes as passes
from batchla._backends.cublas cimport CUBLAS_FILL_MODE_LOWER, operation
from batchla._backends.staged cimport Job, Staged, matrix_at
from batchla._cuda.handles cimport Handles, handles_for
from batchla._record cimport Call, int64, itemsize, kA, kFactored, kPositive, kTriangular

from batchla._cuda.libraries import load_library

cdef CusolverApi api
api.open(<void*><size_t>load_library("cusolver"))
if not api.missing.empty():
    raise RuntimeError(f"cuSOLVER lacks {api.missing.decode()}. Install CUDA 12's or a later one.")

cdef Handles handles = handles_for(
    "cuSOLVER", api.cusolverDnCreate, api.cusolverDnSetStream, CUSOLVER_STATUS_ALLOC_FAILED
)


cdef class Cusolver(Staged):
    cdef const char* refusal(self, const Call* call) except? NULL nogil:
        if call.flags & kTriangular:
            return "it has no triangular solve"
        return NULL

    cdef int64 workspace(self, const Call* call) except -1 nogil:
        cdef int m = call.operands[kA].rows, n = call.operands[kA].cols, elements = 0
        if call.flags & (kFactored | kPositive):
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

    cdef int potrf(self, Job* job) except -1 nogil:
        cdef int n = job.a.rows
        passes.point(&job.call, job.a, job.a_pointers)
        return handles.check(
            api.potrfBatched[job.call.dtype](
                job.handle, CUBLAS_FILL_MODE_LOWER, n, job.a_pointers, n, job.info, job.call.count
            )
        )

    cdef int potrs(self, Job* job) except -1 nogil:
        cdef int n = job.a.rows
        cdef int64 i
        if job.b.cols == 1:  # All that the batched routine takes.
            passes.point(&job.call, job.a, job.a_pointers)
            passes.point(&job.call, job.b, job.b_pointers)
            return handles.check(
                api.potrsBatched[job.call.dtype](
                    job.handle, CUBLAS_FILL_MODE_LOWER, n, 1, job.a_pointers, n, job.b_pointers, n,
                    job.info, job.call.count,
                )
            )
        for i in range(job.call.count):
            handles.check(
                api.potrs[job.call.dtype](
                    job.handle, CUBLAS_FILL_MODE_LOWER, n, job.b.cols, matrix_at(&job.a, i), n,
                    matrix_at(&job.b, i), n, job.info,
                )
            )
        return 0


backend = Cusolver()
