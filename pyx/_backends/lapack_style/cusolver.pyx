"""cuSOLVER: LU and QR one matrix at a time, for few or large ones, and the rest batched."""

from cpython.ref cimport PyObject

from batchla._plans cimport passes
from batchla._backends.lapack_style cimport cusolver_eig, cusolver_spectral, verification
from batchla._backends.lapack_style.cublas cimport operation
from batchla._backends.lapack_style.staged cimport (
    MAX_COLUMNS, Job, Staged, matrix_at, part_of_b, q_trans, reflectors, tau_at,
)
from batchla._runtime cimport vendors
from batchla._runtime.cusolver_api cimport CusolverApi
from batchla._runtime.handles cimport Handles, handles_for
from batchla._runtime.memory cimport give_scratch, take_scratch
from batchla._runtime.streams cimport is_capturing
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, ceil_div, family_of, int64, is_factorization, is_qr, itemsize, kApplyQ,
    kCholeskyFamily, kColumnPivoting, kComplex128, kEig, kFactored, kFormQ, kRepairVectors,
    kTranspose,
)
from batchla.vendor.constants cimport (
    CUBLAS_FILL_MODE_LOWER, CUBLAS_SIDE_LEFT, CUSOLVER_STATUS_ALLOC_FAILED,
)

from batchla._backends.lapack_style.cublas import backend as cublas
from batchla._core.table import CHOLESKY_ROUTINES, LU_ROUTINES

cdef enum:
    ROWS_FOR_A_LOOP = 512  # Cholesky takes matrices singly, up to one for each so many rows.

cdef CusolverApi* api = vendors.cusolver()
cdef object products_and_solves = cublas

cdef Handles handles = handles_for(
    "cuSOLVER", api.cusolverDnCreate, api.cusolverDnSetStream, CUSOLVER_STATUS_ALLOC_FAILED
)


cdef int elements_needed(const Job* job, void* handle) except -1 nogil:
    cdef int m = job.a.rows, n = job.a.cols, k = reflectors(job), dtype = job.call.dtype
    cdef int to_factor = 0, to_use = 0, to_finish = 0
    if family_of(&job.call) == kCholeskyFamily:
        ask = api.potrf_bufferSize[dtype]
        handles.check(ask(handle, CUBLAS_FILL_MODE_LOWER, n, NULL, n, &to_factor))
    elif not job.call.flags & kFactored:
        ask = api.geqrf_bufferSize[dtype] if is_qr(&job.call) else api.getrf_bufferSize[dtype]
        handles.check(ask(handle, m, n, NULL, m, &to_factor))
    if job.call.routine == kFormQ:
        handles.check(api.orgqr_bufferSize[dtype](handle, m, job.b.cols, k, NULL, m, NULL, &to_use))
    elif job.call.routine == kApplyQ and job.b.cols:
        to_use = elements_to_apply(job, handle, 0)
        to_finish = elements_to_apply(job, handle, (job.b.cols - 1) // MAX_COLUMNS)
    return max(to_factor, to_use, to_finish)


cdef int elements_to_apply(const Job* job, void* handle, int part) except -1 nogil:
    cdef int m = job.a.rows, elements = 0
    handles.check(
        api.ormqr_bufferSize[job.call.dtype](
            handle, CUBLAS_SIDE_LEFT, operation(q_trans(job, job.call.flags & kTranspose)), m,
            part_of_b(job, part).cols, reflectors(job), NULL, m, NULL, NULL, m, &elements,
        )
    )
    return elements


cdef int elements_given(const Job* job) noexcept nogil:
    return job.workspace_bytes // itemsize(job.call.dtype)


cdef class Cusolver(Staged):
    cdef const char* limit(self, const Call* call) except NULL nogil:
        if call.flags & kColumnPivoting:
            return "it cannot pivot columns"
        if call.routine == kEig and not api.cusolverDnXgeev:
            return "it has general eigenvalues only from CUDA 12.6.2 on"
        if call.routine == kEig and call.dtype == kComplex128:
            return "its general eigenvalues in complex128 can crash the GPU's context"
        if self.waits(call):
            with gil:
                if is_capturing(call.device, <size_t>call.stream):
                    return "its iterations wait for the GPU, which a CUDA graph cannot capture"
        return ""

    cdef PyObject* partner(self) noexcept nogil:
        return <PyObject*>products_and_solves

    cdef bint waits(self, const Call* call) noexcept nogil:
        return not is_factorization(call)

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        if call.routine != kEig:
            return Staged.scratch(self, call)
        return cusolver_eig.solve(api, handles, call, NULL) + cusolver_eig.repair_scratch(call[0])

    cdef int run(self, const Call* call) except -1 nogil:
        if call.routine != kEig:
            return Staged.run(self, call)
        cdef char* memory = take_scratch(call, cusolver_eig.solve(api, handles, call, NULL))
        try:
            return cusolver_eig.solve(api, handles, call, memory)
        finally:
            give_scratch(call, memory)

    cdef int64 workspace(self, const Job* job) except -1 nogil:
        if job.call.routine == kRepairVectors:
            return verification.workspace(&job.call)
        cdef Job asking = job[0]
        asking.handle, asking.workspace = handles.take(&job.call), <char*>NULL
        try:
            if not is_factorization(&job.call):
                return cusolver_spectral.decompose(api, handles, &asking)
            return <int64>elements_needed(job, asking.handle) * itemsize(job.call.dtype)
        finally:
            handles.give(&job.call, asking.handle)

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
        cdef int64 i
        if n > FIXED_ROUTE_SIZE and job.call.count <= ceil_div(n, ROWS_FOR_A_LOOP):
            for i in range(job.call.count):
                handles.check(
                    api.potrf[job.call.dtype](
                        job.handle, CUBLAS_FILL_MODE_LOWER, n, matrix_at(&job.a, i), n,
                        job.workspace, elements_given(job), job.info + i,
                    )
                )
            return 0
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

    cdef int geqrf(self, Job* job, bint pivoting) except -1 nogil:
        cdef int m = job.a.rows
        cdef int64 i
        for i in range(job.call.count):
            handles.check(
                api.geqrf[job.call.dtype](
                    job.handle, m, job.a.cols, matrix_at(&job.a, i), m, tau_at(job, i),
                    job.workspace, elements_given(job), job.info,
                )
            )
        return 0

    cdef int orgqr(self, Job* job) except -1 nogil:
        cdef int m = job.a.rows
        cdef int64 i
        for i in range(job.call.count):
            handles.check(
                api.orgqr[job.call.dtype](
                    job.handle, m, job.b.cols, reflectors(job), matrix_at(&job.b, i), m,
                    tau_at(job, i), job.workspace, elements_given(job), job.info,
                )
            )
        return 0

    cdef int ormqr(self, Job* job, bint adjoint) except -1 nogil:
        cdef int m = job.a.rows
        cdef int64 i, part
        for part in range(ceil_div(job.b.cols, MAX_COLUMNS)):
            b = part_of_b(job, part)
            for i in range(job.call.count):
                handles.check(
                    api.ormqr[job.call.dtype](
                        job.handle, CUBLAS_SIDE_LEFT, operation(q_trans(job, adjoint)), m, b.cols,
                        reflectors(job), matrix_at(&job.a, i), m, tau_at(job, i), matrix_at(&b, i),
                        m, job.workspace, elements_given(job), job.info,
                    )
                )
        return 0

    cdef int decompose(self, Job* job) except -1 nogil:
        if job.call.routine == kRepairVectors:
            return verification.repair(job[0])
        cusolver_spectral.decompose(api, handles, job)
        return 0


QR_ROUTINES = "qr_factor", "form_q", "form_r", "apply_q"
backend = Cusolver(
    (*LU_ROUTINES, *CHOLESKY_ROUTINES, *QR_ROUTINES, "eigh", "svd", "repair_vectors", "eig")
)
