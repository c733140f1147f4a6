"""Triangular systems of any size, halved until a kernel takes them."""

from batchla._backends.lapack_style.cublas cimport multiply
from batchla._backends.launchers cimport few_rhs
from batchla._runtime.launch cimport LONGEST_GRID, Dim, Spec, kWarp, launch, many_rhs_bytes
from batchla._core.call cimport (
    Call, backwards, ceil_div, columns_of, int64, kA, kB, kComplex128, kConjugate, kFactored,
    kFloat32, kHouseholder, kPanel, kSolve, kSweep, kTau, kTriangular, kUpper, kX, rows_of,
    square_of, transposed,
)

cdef enum:
    SMALL_ORDER = 32
    LARGE_ORDER = 64


cdef int split(int size, int unit) noexcept nogil:
    """Return the size of a first half that is made of whole units."""
    return ceil_div(size, 2 * unit) * unit


cdef Spec spec_for(int dtype, int order, bint with_tau) noexcept nogil:
    return Spec(
        dtype, kSweep, kHouseholder if with_tau else 0, rows=0,
        cols=SMALL_ORDER if order <= SMALL_ORDER else LARGE_ORDER, width=0, lanes=kWarp,
        warps=4 if dtype == kFloat32 else 2, rolled=0, splits=1, groups=1,
    )


def kernel_for(int dtype, int order, bint with_tau):
    return spec_for(dtype, order, with_tau)


cdef int substitute(const Job* job, Operand a, Operand x, int flags, Operand tau) except -1 nogil:
    cdef Call call = job.call
    cdef Spec spec = spec_for(call.dtype, a.rows, tau.data != NULL)
    cdef int threads = spec.warps * kWarp
    if flags & kUpper:
        a, x, tau = transposed(backwards(transposed(backwards(a)))), backwards(x), backwards(tau)
    call.flags, call.operands[kA], call.operands[kX], call.operands[kTau] = flags, a, x, tau
    cdef Dim grid = Dim(call.count, min(ceil_div(x.cols, threads), <int64>LONGEST_GRID), 1)
    return launch(&spec, &call, grid, Dim(threads, 1, 1), many_rhs_bytes(spec), 0)


cdef Call streaming(const Job* job, Operand a, Operand x, int flags) noexcept nogil:
    cdef Call call = job.call
    call.routine = kSolve
    call.flags = flags | kTriangular | kFactored | kPanel | (kConjugate if a.layout_flags else 0)
    call.operands[kA], call.operands[kB], call.operands[kX] = a, x, x
    return call


cdef int largest_order(int dtype) noexcept nogil:
    return SMALL_ORDER if dtype == kComplex128 else LARGE_ORDER


cdef int solve(const Job* job, Operand a, Operand x, int flags, Operand tau) except -1 nogil:
    """Overwrite x. If `tau` is given, its reciprocals stand for the diagonal."""
    cdef int n = a.rows, unit = largest_order(job.call.dtype)
    if x.cols == 0:
        return 0
    if n <= unit:
        return substitute(job, a, x, flags, tau)
    cdef Call whole = streaming(job, a, x, flags)
    if tau.data == NULL and few_rhs.takes(&whole):
        return few_rhs.run(&whole)
    cdef int half = split(n, unit), first = 0, end = half, next_first = half, next_end = n
    if flags & kUpper:
        first, end, next_first, next_end = half, n, 0, half
    known, rest = rows_of(x, first, end), rows_of(x, next_first, next_end)
    solve(job, square_of(a, first, end), known, flags, rows_of(tau, first, end))
    multiply(job, -1, rows_of(columns_of(a, first, end), next_first, next_end), known, 1, rest)
    return solve(
        job, square_of(a, next_first, next_end), rest, flags, rows_of(tau, next_first, next_end)
    )
