"""Householder QR in panels, whose reflectors reach the other columns through products."""

from cpython.ref cimport PyObject

from batchla._backends.lapack_style.cublas cimport CUBLAS_BYTES, multiply
from batchla._backends.lapack_style.staged cimport reflectors, stage_identity, tau_of
from batchla._backends.launchers cimport block_qr, factorizations
from batchla._backends.native cimport panels, triangle
from batchla._core.call cimport (
    Arena, Call, Operand, adjoint, ceil_div, columns_of, conjugated, kFactored, kQrFactor, kTau,
    kTriangular, kUnitDiagonal, kUpper, packed, rows_of, steps_of,
)
from batchla._plans cimport passes

cdef enum:
    AT_ONCE = 64  # Reflectors in one product. 32 and 128 are up to a fifth slower on an H100.


# For a group of reflectors V and the columns C that they change.
cdef struct Products:
    Operand v, gram, y


cdef Products products(const Job* job, Arena* arena, int rows, int count, int cols) noexcept nogil:
    cdef Products p
    p.v = packed(arena, &job.call, rows, count, job.call.dtype)
    p.gram = packed(arena, &job.call, count, count, job.call.dtype)
    p.y = packed(arena, &job.call, count, cols, job.call.dtype)
    return p


cdef int64 workspace(const Job* job) except -1 nogil:
    cdef Arena arena = Arena(NULL, CUBLAS_BYTES)
    cdef Call tallest = panels.panel(job, kQrFactor, 0, 0, factorizations.NARROWEST_PANEL)
    cdef int count = min(<int>AT_ONCE, reflectors(job))
    products(job, &arena, job.a.rows, count, max(job.a.cols, job.b.cols))
    return arena.used + (0 if job.call.flags & kFactored else block_qr.launcher.scratch(&tallest))


cdef int reflect(const Job* job, int first, int end, Operand c, bint forwards) except -1 nogil:
    """Multiply c by the product of some reflectors, or going forwards by its adjoint.

    Each takes its multiple y of v from c, where y = tau v^H (c - what the ones before it took).
    That is a triangular system with V^H V.
    """
    cdef int m = job.a.rows
    cdef Arena arena = Arena(job.workspace, CUBLAS_BYTES)
    cdef Products p = products(job, &arena, m - first, end - first, c.cols)
    cdef Operand tau = rows_of(tau_of(job), first, end)
    cdef Call staging = job.call
    staging.flags = kTriangular | kUnitDiagonal
    passes.stage(&staging, rows_of(columns_of(job.a, first, end), first, m), p.v, passes.absent())
    c = rows_of(c, first, m)
    multiply(job, 1, adjoint(p.v), p.v, 0, p.gram)
    multiply(job, 1, adjoint(p.v), c, 0, p.y)
    if forwards:
        tau = conjugated(tau)
    triangle.solve(job, p.gram, p.y, 0 if forwards else kUpper, tau)
    return multiply(job, -1, p.v, p.y, 1, c)


cdef int factor_panel(const Job* job, Call panel, int first) except -1 nogil:
    panel.operands[kTau] = rows_of(tau_of(job), first, first + steps_of(&panel))
    if factorizations.qr.takes(&panel):
        return factorizations.qr.run(&panel)
    return block_qr.launcher.run(&panel)


cdef int update(const Job* job, int first, int middle, int end) except -1 nogil:
    return reflect(job, first, middle, columns_of(job.a, middle, end), True)


cdef int factor(const Job* job) except -1 nogil:
    cdef panels.Method method = panels.Method(
        <PyObject*>factorizations.qr, kQrFactor, 0, AT_ONCE, factor_panel, update
    )
    return panels.factor(job, method, 0, job.a.cols)


cdef int transform(const Job* job, bint forwards, bint from_identity) except -1 nogil:
    cdef int first, groups = ceil_div(reflectors(job), AT_ONCE)
    for i in range(groups):
        first = AT_ONCE * (i if forwards else groups - 1 - i)
        c = columns_of(job.b, first if from_identity else 0, job.b.cols)
        reflect(job, first, min(first + AT_ONCE, reflectors(job)), c, forwards)
    return 0


cdef int form_q(Job* job) except -1 nogil:
    stage_identity(job)
    return transform(job, False, True)


cdef int apply_q(const Job* job, bint as_adjoint) except -1 nogil:
    return transform(job, as_adjoint, False)
