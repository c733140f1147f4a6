"""LU in panels, and solves from its factors."""

from cpython.ref cimport PyObject

from batchla._backends.lapack_style.cublas cimport CUBLAS_BYTES, multiply
from batchla._backends.lapack_style.staged cimport exchange_rhs, pivots_at, reflectors
from batchla._backends.launchers cimport block_lu, factorizations
from batchla._backends.native cimport panels, triangle
from batchla._core.call cimport (
    Arena, Call, Operand, adjoint, columns_of, kA, kLuFactor, kMatrixPivots, kNoPivoting, kPivots,
    kRightPart, kUnitDiagonal, kUpper, kX, packed, reserve, rows_of, transposed,
)
from batchla._plans cimport passes

cdef enum:
    AT_ONCE = 256  # Columns in one update. Fewer are slower on an H100.


cdef Operand panel_room(const Job* job, Arena* arena) noexcept nogil:
    """It follows the panels' own pivots."""
    reserve(arena, CUBLAS_BYTES + job.call.count * reflectors(job) * sizeof(int))
    return packed(arena, &job.call, job.a.rows, factorizations.NARROWEST_PANEL, job.call.dtype)


cdef int64 workspace(const Job* job) noexcept nogil:
    cdef Arena arena = Arena(NULL, 0)
    panel_room(job, &arena)
    return arena.used


cdef int factor_panel(const Job* job, Call panel, int first) except -1 nogil:
    cdef Operand* x = panel.operands
    cdef int end = first + x[kA].cols, last = min(end, job.a.rows)
    x[kPivots] = rows_of(pivots_at(job, job.workspace + CUBLAS_BYTES), first, last)
    cdef Arena arena = Arena(job.workspace, 0)
    if factorizations.lu.takes(&panel):
        factorizations.lu.run(&panel)
    else:
        block_lu.factor_panel(panel, panel_room(job, &arena))
    if panel.flags & kNoPivoting:
        return 0
    rows = rows_of(job.a, first, job.a.rows)
    x[kX], x[kRightPart] = columns_of(rows, 0, first), columns_of(rows, end, rows.cols)
    x[kMatrixPivots] = rows_of(pivots_at(job, job.pivots), first, last)
    return block_lu.exchange_rows(&panel, first)


cdef int update(const Job* job, int first, int middle, int end) except -1 nogil:
    cdef Operand left = columns_of(job.a, first, middle), right = columns_of(job.a, middle, end)
    cdef Operand upper = rows_of(right, first, middle)
    cdef int m = job.a.rows
    triangle.solve(job, rows_of(left, first, middle), upper, kUnitDiagonal, passes.absent())
    return multiply(job, -1, rows_of(left, middle, m), upper, 1, rows_of(right, middle, m))


cdef int factor(const Job* job, bint pivoting) except -1 nogil:
    cdef int flags = 0 if pivoting else <int>kNoPivoting
    cdef panels.Method method = panels.Method(
        <PyObject*>factorizations.lu, kLuFactor, flags, AT_ONCE, factor_panel, update
    )
    return panels.factor(job, method, 0, job.a.cols)


cdef int solve(const Job* job, int trans) except -1 nogil:
    cdef Operand a = job.a, none = passes.absent()
    if trans:
        a = adjoint(a) if trans == 2 else transposed(a)
    else:
        exchange_rhs(job, False)
    triangle.solve(job, a, job.b, 0 if trans else <int>kUnitDiagonal, none)
    triangle.solve(job, a, job.b, kUpper | (<int>kUnitDiagonal if trans else 0), none)
    return exchange_rhs(job, True) if trans else 0
