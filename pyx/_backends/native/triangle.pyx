"""Triangular systems of any size, halved until a kernel takes them."""

from batchla._backends.lapack_style.cublas cimport multiply
from batchla._backends.launchers cimport few_rhs, many_rhs
from batchla._core.call cimport (
    Call, ceil_div, columns_of, kA, kB, kConjugate, kPanel, kTriangularSolve, kUpper, kX, rows_of,
    set_routine, square_of,
)


cdef int split(int size, int unit) noexcept nogil:
    """Return the size of a first half that is made of whole units."""
    return ceil_div(size, 2 * unit) * unit


cdef Call streaming(const Job* job, Operand a, Operand x, int flags) noexcept nogil:
    cdef Call call = job.call
    set_routine(&call, kTriangularSolve, flags | kPanel | (kConjugate if a.layout_flags else 0))
    call.operands[kA], call.operands[kB], call.operands[kX] = a, x, x
    return call


cdef int solve(const Job* job, Operand a, Operand x, int flags, Operand tau) except -1 nogil:
    """Overwrite x. If `tau` is given, its reciprocals stand for the diagonal."""
    cdef int n = a.rows, unit = many_rhs.largest_order(job.call.dtype)
    if x.cols == 0:
        return 0
    if n <= unit:
        return many_rhs.substitute(job.call, a, x, flags, tau)
    cdef Call whole = streaming(job, a, x, flags)
    if tau.data == NULL and few_rhs.launcher.takes(&whole):
        return few_rhs.launcher.run(&whole)
    cdef int half = split(n, unit), first = 0, end = half, next_first = half, next_end = n
    if flags & kUpper:
        first, end, next_first, next_end = half, n, 0, half
    known, rest = rows_of(x, first, end), rows_of(x, next_first, next_end)
    solve(job, square_of(a, first, end), known, flags, rows_of(tau, first, end))
    multiply(job, -1, rows_of(columns_of(a, first, end), next_first, next_end), known, 1, rest)
    return solve(
        job, square_of(a, next_first, next_end), rest, flags, rows_of(tau, next_first, next_end)
    )
