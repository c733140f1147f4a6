"""LU in panels, and solves from its factors."""

from batchla._plans cimport passes
from batchla._backends.lapack_style.cublas cimport CUBLAS_BYTES, multiply
from batchla._backends.lapack_style.staged cimport pivots_at, reflectors
from batchla._backends.native cimport panels, triangle
from batchla._backends.launchers cimport on_chip
from batchla._runtime.launch cimport LONGEST_GRID, Dim, Spec, kWarp, launch
from batchla._core.call cimport (
    Call, Operand, adjoint, ceil_div, columns_of, itemsize, kA, kExchange, kNoPivoting, kPivots,
    kTranspose, kUnitDiagonal, kUpper, kX, kY, kZ, rows_of, transposed,
)

cdef enum:
    EXCHANGE_WARPS = 8
    EXCHANGE_BYTES = 512  # Of each row, for one block.
    AT_ONCE = 256  # Columns in one update. Fewer are slower on an H100.


cdef Spec exchange_spec(int dtype) noexcept nogil:
    return Spec(
        dtype, kExchange, 0, rows=0, cols=0, width=EXCHANGE_BYTES // itemsize(dtype), lanes=kWarp,
        warps=EXCHANGE_WARPS, rolled=0, splits=1, groups=1,
    )


def exchange_kernel(int dtype):
    return exchange_spec(dtype)


cdef int exchange(const Call* call, int offset) except -1 nogil:
    cdef Spec spec = exchange_spec(call.dtype)
    cdef int64 shares = ceil_div(call.operands[kX].cols + call.operands[kZ].cols, spec.width)
    cdef Dim grid = Dim(call.count, max(1, min(shares, <int64>LONGEST_GRID)), 1)
    return launch(&spec, call, grid, Dim(EXCHANGE_WARPS * kWarp, 1, 1), 0, offset)


cdef int64 workspace(const Job* job) noexcept nogil:
    """The panels' own pivots."""
    return CUBLAS_BYTES + job.call.count * reflectors(job) * sizeof(int)


cdef int factor_panel(const Job* job, Call panel, int first) except -1 nogil:
    cdef Operand* x = panel.operands
    cdef int end = first + x[kA].cols, last = min(end, job.a.rows)
    x[kPivots] = rows_of(pivots_at(job, job.workspace + CUBLAS_BYTES), first, last)
    on_chip.run(&panel)
    if panel.flags & kNoPivoting:
        return 0
    rows = rows_of(job.a, first, job.a.rows)
    x[kX], x[kZ] = columns_of(rows, 0, first), columns_of(rows, end, rows.cols)
    x[kY] = rows_of(pivots_at(job, job.pivots), first, last)
    return exchange(&panel, first)


cdef int update(const Job* job, int first, int middle, int end) except -1 nogil:
    cdef Operand left = columns_of(job.a, first, middle), right = columns_of(job.a, middle, end)
    cdef Operand upper = rows_of(right, first, middle)
    cdef int m = job.a.rows
    triangle.solve(job, rows_of(left, first, middle), upper, kUnitDiagonal, passes.absent())
    return multiply(job, -1, rows_of(left, middle, m), upper, 1, rows_of(right, middle, m))


cdef int factor(const Job* job, bint pivoting) except -1 nogil:
    cdef int flags = 0 if pivoting else <int>kNoPivoting
    cdef panels.Method method = panels.Method(flags, AT_ONCE, factor_panel, update)
    return panels.factor(job, method, 0, job.a.cols)


cdef int exchange_rhs(const Job* job, bint backwards) except -1 nogil:
    cdef Call call = job.call
    call.flags = kTranspose if backwards else 0
    call.operands[kX], call.operands[kPivots] = job.b, pivots_at(job, job.pivots)
    return exchange(&call, 0)


cdef int solve(const Job* job, int trans) except -1 nogil:
    cdef Operand a = job.a, none = passes.absent()
    if trans:
        a = adjoint(a) if trans == 2 else transposed(a)
    else:
        exchange_rhs(job, False)
    triangle.solve(job, a, job.b, 0 if trans else <int>kUnitDiagonal, none)
    triangle.solve(job, a, job.b, kUpper | (<int>kUnitDiagonal if trans else 0), none)
    return exchange_rhs(job, True) if trans else 0
