"""The part of the `native` back end that takes what does not fit on chip."""

from batchla cimport _passes as passes
from batchla._backends.cublas cimport give_handle, take_handle
from batchla._backends.staged cimport Job, Staged
from batchla._blocked cimport qr, triangle
from batchla._record cimport Call, adjoint, int64, kUpper, rows_of, square_of


cdef class Blocked(Staged):
    cdef bint works_by_rows(self) noexcept nogil:
        return True

    cdef bint spoils_factors(self, const Call* call) noexcept nogil:
        return False

    cdef int64 workspace(self, const Job* job) except -1 nogil:
        return qr.workspace(job)

    cdef int begin(self, Job* job) except -1 nogil:
        return take_handle(job)

    cdef void end(self, Job* job) noexcept nogil:
        give_handle(job)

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


backend = Blocked()
