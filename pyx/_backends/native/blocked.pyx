"""The part of the `native` back end that takes what does not fit on chip."""

from batchla._backends.lapack_style.cublas cimport CUBLAS_BYTES, give_handle, multiply, take_handle
from batchla._backends.lapack_style.staged cimport Job, Staged
from batchla._backends.launchers cimport factorizations, many_rhs
from batchla._backends.native cimport lu, panels, qr, triangle
from batchla._core.call cimport (
    Call, adjoint, columns_of, conjugated, int64, is_qr, kA, kCholeskyFactor, kUpper, kX,
    reads_triangle, rows_of, square_of, transposed,
)
from batchla._plans cimport passes
from batchla._runtime.driver cimport check, cu

from batchla._core.table import FACTORIZATION_ROUTINES


cdef class Blocked(Staged):
    cdef bint works_by_rows(self) noexcept nogil:
        return True

    cdef bint needs_repair(self, const Call* call) noexcept nogil:
        return False

    cdef int64 workspace(self, const Job* job) except -1 nogil:
        if is_qr(&job.call):
            return qr.workspace(job)
        return CUBLAS_BYTES if reads_triangle(job.call.flags) else lu.workspace(job)

    cdef int begin(self, Job* job) except -1 nogil:
        return take_handle(job)

    cdef void end(self, Job* job) noexcept nogil:
        give_handle(job)

    cdef int getrf(self, Job* job, bint pivoting) except -1 nogil:
        return lu.factor(job, pivoting)

    cdef int getrs(self, Job* job, int trans) except -1 nogil:
        return lu.solve(job, trans)

    cdef int potrf(self, Job* job) except -1 nogil:
        """Left-looking, which leaves the zeros above the diagonal alone. A failure shows on it."""
        cdef int n = job.a.rows, width = many_rhs.largest_order(job.call.dtype), first = 0, end
        cdef Call corner
        while first < n:
            end = min(first + width, n)
            known = rows_of(columns_of(job.a, 0, first), first, n)
            columns = rows_of(columns_of(job.a, first, end), first, n)
            multiply(job, -1, known, adjoint(rows_of(known, 0, end - first)), 1, columns)
            corner = panels.panel(job, kCholeskyFactor, 0, first, end)
            corner.operands[kA].rows = corner.operands[kX].rows = end - first
            factorizations.triangle.run(&corner)
            below = transposed(rows_of(columns, end - first, n - first))
            triangle.solve(job, conjugated(corner.operands[kA]), below, 0, passes.absent())
            first = end
        cdef size_t nbytes = job.call.count * sizeof(int)
        return check(cu.cuMemsetD8Async(<size_t>job.info, 0, nbytes, job.call.stream))

    cdef int trsm(self, Job* job, bint upper, bint as_adjoint) except -1 nogil:
        a, x = square_of(job.a, 0, job.a.cols), rows_of(job.b, 0, job.a.cols)
        flags = kUpper if upper != as_adjoint else 0
        return triangle.solve(job, adjoint(a) if as_adjoint else a, x, flags, passes.absent())

    cdef int geqrf(self, Job* job, bint pivoting) except -1 nogil:
        return qr.factor(job)

    cdef int form_q(self, Job* job) except -1 nogil:
        return qr.form_q(job)

    cdef int ormqr(self, Job* job, bint as_adjoint) except -1 nogil:
        return qr.apply_q(job, as_adjoint)


backend = Blocked(FACTORIZATION_ROUTINES)
