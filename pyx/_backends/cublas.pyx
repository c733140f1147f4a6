"""cuBLAS's batched LU routines."""

from batchla cimport _passes as passes
from batchla._backends.staged cimport Job, Staged
from batchla._cuda.handles cimport Handles, handles_for
from batchla._record cimport Call, Operand, int64, kA, kComplex64, kLu

from batchla._cuda.libraries import load_library

cdef enum:
    # Without a workspace of ours, cuBLAS uses one in the handle, which a graph would go on using.
    CUBLAS_BYTES = 1 << 20
    # More right-hand sides than a grid has blocks in its second dimension are not safe.
    MOST_COLUMNS = 32768

cdef CublasApi api
api.open(<void*><size_t>load_library("cublas"))
if not api.missing.empty():
    raise RuntimeError(f"cuBLAS lacks {api.missing.decode()}. Install version 12 or later.")

cdef Handles handles = handles_for(
    "cuBLAS", api.cublasCreate_v2, api.cublasSetStream_v2, CUBLAS_STATUS_ALLOC_FAILED
)


cdef void** a_pointers(Job* job) noexcept nogil:
    return <void**>(job.workspace + <int>CUBLAS_BYTES)


cdef void** b_pointers(Job* job) noexcept nogil:
    return a_pointers(job) + job.call.count


cdef class Cublas(Staged):
    cdef const char* refusal(self, const Call* call) except? NULL nogil:
        if call.operands[kA].rows != call.operands[kA].cols:
            return "it factors only square matrices"
        return NULL

    cdef int64 workspace(self, const Call* call) except -1 nogil:
        return CUBLAS_BYTES + 2 * call.count * sizeof(void*)

    cdef int begin(self, Job* job) except -1 nogil:
        job.handle = handles.take(&job.call)
        handles.check(api.cublasSetWorkspace_v2(job.handle, job.workspace, CUBLAS_BYTES))
        return passes.point(&job.call, job.a, a_pointers(job))

    cdef void end(self, Job* job) noexcept nogil:
        handles.give(&job.call, job.handle)

    cdef int getrf(self, Job* job, bint pivoting) except -1 nogil:
        cdef int n = job.a.rows
        return handles.check(
            api.getrfBatched[job.call.dtype](
                job.handle, n, a_pointers(job), n, job.pivots if pivoting else NULL,
                job.info, job.call.count,
            )
        )

    cdef bint spoils_factors(self, const Call* call) noexcept nogil:
        # cuBLAS 13 leaves wrong factors after a zero pivot, and compares complex pivots by their
        # squares, which overflow and underflow.
        return call.routine == kLu or call.dtype >= kComplex64

    cdef int getrs(self, Job* job, int trans) except -1 nogil:
        cdef int n = job.a.rows, info = 0
        cdef Operand b = job.b
        while b.cols > 0:
            passes.point(&job.call, b, b_pointers(job))
            handles.check(
                api.getrsBatched[job.call.dtype](
                    job.handle, operation(trans), n, min(b.cols, <int>MOST_COLUMNS),
                    a_pointers(job), n, job.pivots, b_pointers(job), n, &info, job.call.count,
                )
            )
            b.data += MOST_COLUMNS * b.col_stride
            b.cols -= MOST_COLUMNS
        return 0

    cdef int getri(self, Job* job) except -1 nogil:
        cdef int n = job.a.rows
        passes.point(&job.call, job.b, b_pointers(job))
        return handles.check(
            api.getriBatched[job.call.dtype](
                job.handle, n, a_pointers(job), n, job.pivots, b_pointers(job), n,
                job.info, job.call.count,
            )
        )


backend = Cublas()
