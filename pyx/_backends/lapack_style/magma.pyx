"""MAGMA's batched routines. Most of them allocate and wait, so no default route comes here."""

from batchla._plans cimport passes
from batchla._backends.lapack_style.staged cimport (
    MAX_COLUMNS, Job, Scalar, Staged, exchange_rhs, point_at_part, point_at_vectors, scalar,
    vectors_at,
)
from batchla._backends.launchers.block_lu cimport kMaxVerified
from batchla._runtime cimport driver, vendors
from batchla._runtime.magma_api cimport MagmaApi
from batchla._runtime.streams cimport is_capturing, join
from batchla._core.call cimport (
    Call, Operand, ceil_div, int64, kColumnPivoting, kFactored, kInt32, size_of,
)
from batchla.vendor.constants cimport (
    MAGMA_ERR_DEVICE_ALLOC, MagmaConjTrans, MagmaLeft, MagmaLower, MagmaNoTrans, MagmaNonUnit,
    MagmaTrans, MagmaUnit, MagmaUpper,
)

from collections import defaultdict

from batchla._core.table import CHOLESKY_ROUTINES, LU_ROUTINES, TRIANGULAR_ROUTINES

cdef enum:
    MAX_MATRICES = 65534  # Releases before 2.9 fail above this.
    LARGEST_FUSED = 32  # Above this, gesv is getrf and getrs.

cdef MagmaApi* api = vendors.magma()

# Each queue has a blocking stream of its own, because several routines clear `info` on the default
# stream. A call borrows one.
cdef dict queue_of_stream = {}
cdef object idle_streams = defaultdict(list)


cdef size_t take_stream(int device) except 0:
    cdef void* queue = NULL
    if idle_streams[device]:
        return idle_streams[device].pop()
    api.magma_queue_create_internal(device, &queue, "take_stream", "batchla", 0)
    stream = <size_t>api.magma_queue_get_cuda_stream(queue)
    queue_of_stream[stream] = <size_t>queue
    return stream


cdef int check(int status) except -1 nogil:
    if status >= 0:
        return 0
    with gil:
        if status == MAGMA_ERR_DEVICE_ALLOC:
            raise MemoryError("MAGMA ran out of GPU memory.")
        raise RuntimeError(f"MAGMA failed with status {status}.")


cdef void** vectors(const Job* job) noexcept nogil:
    """The addresses of the pivots, or of tau."""
    return <void**>job.workspace


cdef int substitute(Job* job, int uplo, int trans, int diag) except -1 nogil:
    cdef Scalar one = scalar(job.call.dtype, 1)
    cdef int n = job.a.rows
    cdef int64 part
    for part in range(ceil_div(job.b.cols, MAX_COLUMNS)):
        api.trsm_batched(
            job.call.dtype, MagmaLeft, uplo, trans, diag, n, point_at_part(job, part), &one,
            job.a_pointers, n, job.b_pointers, n, job.call.count, job.handle,
        )
    return 0


cdef int nan_where_overflowed(const Job* job) except -1 nogil:
    """A pivot that overflowed divides to zero, which leaves a solution finite and wrong."""
    cdef Operand info = vectors_at(job, job.info, 1, kInt32), diagonal = job.a
    diagonal.rows, diagonal.col_stride = 1, job.a.row_stride + job.a.col_stride
    passes.scan(&job.call, diagonal, diagonal, info)
    return passes.unstage(&job.call, job.b, job.b, info)


cdef class Magma(Staged):
    cdef const char* limit(self, const Call* call) except NULL nogil:
        if call.flags & kColumnPivoting:
            return "it cannot pivot columns"
        if size_of(call) > kMaxVerified:  # Past that it prints to stdout, too.
            return "its matrices have at most 2048 rows and columns"
        with gil:
            if is_capturing(call.device, <size_t>call.stream):
                return "it waits for the GPU, which a CUDA graph cannot capture"
        return ""

    cdef int64 max_matrices(self) noexcept nogil:
        return MAX_MATRICES

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Call moved = call[0]
        cdef size_t stream
        with gil:
            stream = take_stream(call.device)
            moved.stream = <void*>stream
            try:
                join(call.device, <size_t>call.stream, stream)
                with nogil:
                    Staged.run(self, &moved)
            finally:
                idle_streams[call.device].append(stream)
                join(call.device, stream, <size_t>call.stream)
        return 0

    cdef int64 workspace(self, const Job* job) except -1 nogil:
        return job.call.count * sizeof(void*)

    cdef int begin(self, Job* job) except -1 nogil:
        with gil:
            job.handle = <void*><size_t>queue_of_stream[<size_t>job.call.stream]
        point_at_vectors(job, vectors(job))
        return passes.point(&job.call, job.a, job.a_pointers)

    cdef void end(self, Job* job) noexcept nogil:
        # A launch that MAGMA gave up on leaves an error, which PyTorch would take for its own.
        if api.cudaGetLastError:
            api.cudaGetLastError()

    cdef int getrf(self, Job* job, bint pivoting) except -1 nogil:
        cdef int m = job.a.rows, n = job.a.cols, dtype = job.call.dtype, count = job.call.count
        cdef size_t pivots = <size_t>job.pivots, steps = job.call.count * min(m, n)
        if pivoting:
            # Where it skips a panel, it still exchanges rows by that panel's pivots.
            driver.check(driver.cu.cuMemsetD32Async(pivots, 1, steps, job.call.stream))
            return check(api.getrf_batched[dtype](
                m, n, job.a_pointers, m, vectors(job), job.info, count, job.handle
            ))
        return check(
            api.getrf_nopiv_batched[dtype](m, n, job.a_pointers, m, job.info, count, job.handle)
        )

    cdef bint needs_repair(self, const Call* call) noexcept nogil:
        return True  # Some releases give NaN for small singular matrices.

    cdef bint errs_silently(self) noexcept nogil:
        return True  # MAGMA 2.9 skips a tall panel whose kernel has too many registers to launch.

    cdef bint has_gesv(self, const Job* job) noexcept nogil:
        return job.a.rows <= LARGEST_FUSED and job.b.cols <= MAX_COLUMNS

    cdef int gesv(self, Job* job) except -1 nogil:
        cdef int n = job.a.rows
        check(api.gesv_batched[job.call.dtype](
            n, point_at_part(job, 0), job.a_pointers, n, vectors(job), job.b_pointers, n, job.info,
            job.call.count, job.handle,
        ))
        return nan_where_overflowed(job)

    cdef int getrs(self, Job* job, int trans) except -1 nogil:
        cdef int n = job.a.rows
        cdef int64 part
        if trans:  # MAGMA 2.9's own transposed solve is wrong.
            trans = MagmaTrans if trans == 1 else MagmaConjTrans
            substitute(job, MagmaUpper, trans, MagmaNonUnit)
            substitute(job, MagmaLower, trans, MagmaUnit)
            return exchange_rhs(job, True)
        if job.call.flags & kFactored:  # It skips the last exchange, which a caller may ask for.
            exchange_rhs(job, False)
            substitute(job, MagmaLower, MagmaNoTrans, MagmaUnit)
            return substitute(job, MagmaUpper, MagmaNoTrans, MagmaNonUnit)
        for part in range(ceil_div(job.b.cols, MAX_COLUMNS)):
            check(api.getrs_batched[job.call.dtype](
                MagmaNoTrans, n, point_at_part(job, part), job.a_pointers, n, vectors(job),
                job.b_pointers, n, job.call.count, job.handle,
            ))
        return 0

    cdef int getri(self, Job* job) except -1 nogil:
        if job.call.flags & kFactored:
            return Staged.getri(self, job)
        cdef int n = point_at_part(job, 0)
        return check(api.getri_outofplace_batched[job.call.dtype](
            n, job.a_pointers, n, vectors(job), job.b_pointers, n, job.info, job.call.count,
            job.handle,
        ))

    cdef int potrf(self, Job* job) except -1 nogil:
        cdef int n = job.a.rows
        return check(api.potrf_batched[job.call.dtype](
            MagmaLower, n, job.a_pointers, n, job.info, job.call.count, job.handle
        ))

    cdef int potrs(self, Job* job) except -1 nogil:
        cdef int n = job.a.rows
        cdef int64 part
        for part in range(ceil_div(job.b.cols, MAX_COLUMNS)):
            check(api.potrs_batched[job.call.dtype](
                MagmaLower, n, point_at_part(job, part), job.a_pointers, n, job.b_pointers, n,
                job.call.count, job.handle,
            ))
        return 0

    cdef int trsm(self, Job* job, bint upper, bint adjoint) except -1 nogil:
        cdef int uplo = MagmaUpper if upper else MagmaLower
        return substitute(job, uplo, MagmaConjTrans if adjoint else MagmaNoTrans, MagmaNonUnit)

    cdef int geqrf(self, Job* job, bint pivoting) except -1 nogil:
        cdef int m = job.a.rows
        return check(api.geqrf_batched[job.call.dtype](
            m, job.a.cols, job.a_pointers, m, vectors(job), job.info, job.call.count, job.handle
        ))


backend = Magma((*LU_ROUTINES, *CHOLESKY_ROUTINES, *TRIANGULAR_ROUTINES, "qr_factor", "form_r"))
