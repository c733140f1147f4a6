"""Runs the loops of include/batchla/passes/ over a call's batch, on the host or a GPU."""

from libc.stdlib cimport llabs
from libc.string cimport memset

from batchla._core.call cimport (
    ceil_div, int64, kA, kFormR, kInfo, kPivots, kPrior, kR, kResiduals, kTriangular, kUnpackLu,
    kUpper, kValues, kX, power_of_two_from, size_of, transposed, without_operands,
)
from batchla._runtime.launch cimport LONGEST_GRID, Dim, Spec, kernel_of, kPassTier, kWarp, launch


cdef extern from "batchla/cpu/passes.hpp" namespace "batchla" nogil:
    void run_host_pass "batchla::cpu::run_host_pass"(const Call& call, int which)


cdef enum:
    THREADS = 256
    # Half a warp wide, so that a transposing copy uses whole sectors on both of its sides.
    WIDEST_BLOCK = 16
    DEEPEST_BLOCK = 64
    ELEMENTS_EACH_WAY = 4
    LONGEST_PLAIN_SUM = 512
    MEASURED_ROWS = 16  # Each thread ends with an atomic operation, so there are few of them.


cdef Operand absent() noexcept nogil:
    cdef Operand nothing
    memset(&nothing, 0, sizeof(nothing))
    return nothing


cdef Spec spec_for(int dtype, int which) noexcept nogil:
    return Spec(
        kPassTier, which, 0, 0, dtype, 0, rows=0, cols=0, width=0, lanes=0, warps=THREADS // kWarp,
        rolled=0, splits=0, groups=1, blocks=0,
    )


def kernels_for(int dtype):
    starts = kConvert, kMeasure, kMultiply, kMirror, kSumColumns
    ends = kFactorPassesEnd, kConditioningPassesEnd, kSpectralPassesEnd, kFunctionPassesEnd
    ends += (kEstimatePassesEnd,)
    return [kernel_of(spec_for(dtype, i)) for each in map(range, starts, ends) for i in each]


cdef int run(const Call* call, int which, int rows, int cols) except -1 nogil:
    """Run a pass that has `rows` x `cols` pieces of work for each matrix."""
    if rows == 0 or cols == 0:
        return 0
    if call.device < 0:
        run_host_pass(call[0], which)
        return 0
    cdef Spec spec = spec_for(call.dtype, which)
    cdef Dim block, grid
    block.x = min(power_of_two_from(cols), <int64>WIDEST_BLOCK)
    block.y = min(power_of_two_from(rows), <int64>(THREADS // block.x))
    block.z = min(THREADS // (block.x * block.y), <unsigned>DEEPEST_BLOCK)
    grid.x = ceil_div(cols, block.x * ELEMENTS_EACH_WAY)
    grid.y = min(ceil_div(rows, block.y * ELEMENTS_EACH_WAY), <int64>LONGEST_GRID)
    grid.z = min(ceil_div(call.count, block.z), <int64>LONGEST_GRID)
    return launch(&spec, call, grid, block, 0, 0)


cdef bint by_columns(Operand x) noexcept nogil:
    return x.rows > 1 and (x.cols == 1 or llabs(x.row_stride) < llabs(x.col_stride))


cdef int copied_rows(Operand x) noexcept nogil:
    """A thread with only one element would spend most of its time on finding the matrix."""
    if x.cols <= WIDEST_BLOCK:
        return ceil_div(x.rows, kCopiedAtOnce)
    return x.rows if x.rows > DEEPEST_BLOCK else ceil_div(x.rows, ELEMENTS_EACH_WAY)


cdef int copy(
    const Call* call, int which, Operand source, Operand to, Operand info
) except -1 nogil:
    cdef Call step = without_operands(call)
    if by_columns(to):
        source, to = transposed(source), transposed(to)
        step.flags ^= kUpper
    step.operands[kA], step.operands[kX] = source, to
    step.operands[<int>kInfo if which == kScan else <int>kPrior] = info
    if which == kClear or which == kFillNan:
        # Failures are rare, so one block for each matrix is enough.
        return run(&step, which, min(to.rows, <int>WIDEST_BLOCK), min(to.cols, <int>WIDEST_BLOCK))
    return run(&step, which, copied_rows(to), to.cols)


cdef int apply(const Call* call, int which) except -1 nogil:
    """Run a pass that copies, reports or serves an iteration, on the call's own operands."""
    cdef const Operand* x = &call.operands[0]
    if which == kConvert or which == kStage or which == kUnstage:
        return copy(call, which, x[kA], x[kX], x[kPrior])
    if which == kSumResiduals:
        return run(call, which, 1, x[kResiduals].rows)
    if which in (kMeasureColumns, kOrderColumns, kSortIfGraded):
        return run(call, which, 1, x[kValues].rows)
    if which == kMeasureDistance or which == kSumColumns:
        return run(call, which, 1, x[kA].cols)
    if which == kSortBySize:
        return run(call, which, ceil_div(x[kValues].rows, kProductRows), x[kValues].rows)
    if which in (kMeasureAndScale, kReport, kScaleUp, kUnperturb, kCountValues, kValueRatio,
                 kNormProduct, kApplyFunction, kReportPencil, kStartProbes, kTakeSigns, kTakePeaks,
                 kJudge):
        return run(call, which, 1, 1)
    if which == kMultiply and x[kA].cols > LONGEST_PLAIN_SUM:
        which = kMultiplyInRuns
    if which == kMeasure:
        return run(call, which, ceil_div(x[kA].rows, MEASURED_ROWS), x[kA].cols)
    x += kX
    if which in (kScaleDown, kApplySigns):
        return run(call, which, copied_rows(x[0]), x.cols)
    return run(call, which, ceil_div(x.rows, kProductRows), x.cols)


cdef int convert(const Call* call, Operand source, Operand to) except -1 nogil:
    return copy(call, kConvert, source, to, absent())


cdef int stage(const Call* call, Operand source, Operand to, Operand info) except -1 nogil:
    return copy(call, kStage, source, to, info)


cdef int unstage(const Call* call, Operand source, Operand to, Operand info) except -1 nogil:
    return copy(call, kFillNan if source.data == to.data else kUnstage, source, to, info)


cdef int upper_part(const Call* call, Operand source, Operand to, Operand info) except -1 nogil:
    cdef Call step = call[0]
    step.flags = kTriangular | kUpper
    return copy(&step, kUnstage, source, to, info)


cdef int scan(const Call* call, Operand source, Operand to, Operand info) except -1 nogil:
    return copy(call, kScan, source, to, info)


cdef int clear(const Call* call, Operand x, Operand info) except -1 nogil:
    return copy(call, kClear, x, x, info)


cdef int pivots_in(const Call* call, Operand to, Operand info) except -1 nogil:
    cdef Call step = call[0]
    step.operands[kX], step.operands[kInfo] = to, info
    return run(&step, kPivotsIn, to.rows, 1)


cdef int pivots_out(const Call* call, Operand source, Operand to) except -1 nogil:
    cdef Call step = without_operands(call)
    step.operands[kPivots], step.operands[kX] = source, to
    return run(&step, kPivotsOut, to.rows, 1)


cdef int keep_order(const Call* call, Operand pivots) except -1 nogil:
    cdef Call step = without_operands(call)
    step.operands[kX] = pivots
    return run(&step, kKeepOrder, pivots.rows, 1)


cdef int restore_order(
    const Call* call, Operand source, Operand pivots, Operand info
) except -1 nogil:
    """Write the call's solutions from those for the pivoted columns."""
    cdef Call step = call[0]
    step.operands[kA], step.operands[kPivots], step.operands[kPrior] = source, pivots, info
    return run(&step, kRestoreOrder, call.operands[kX].rows, call.operands[kX].cols)


cdef int diagnose(const Call* call, Operand factors, Operand prior, Operand info) except -1 nogil:
    cdef Call step = without_operands(call)
    step.operands[kA], step.operands[kPrior], step.operands[kInfo] = factors, prior, info
    return run(&step, kDiagnose, 1, min(factors.rows, factors.cols))


cdef int report(const Call* call, Operand source, Operand to, int* failure_flag) except -1 nogil:
    cdef Call step = without_operands(call)
    step.operands[kPrior], step.operands[kInfo], step.failure_flag = source, to, failure_flag
    return run(&step, kReport, 1, 1) if to.data else 0


cdef int point(const Call* call, Operand matrices, void** pointers) except -1 nogil:
    """Fill an array with the address of each matrix. The call's batch must be flat."""
    cdef Call step = without_operands(call)
    step.operands[kA] = matrices
    step.operands[kX].data = <char*>pointers
    step.operands[kX].batch_stride[0] = sizeof(void*)
    return run(&step, kPoint, 1, 1)


cdef int read_off(const Call* call) except -1 nogil:
    """Compute a determinant from the call's factors, or unpack them."""
    if call.routine == kFormR:
        return upper_part(call, call.operands[kA], call.operands[kR], call.operands[kPrior])
    if call.routine == kUnpackLu:
        return run(call, kSplitFactors, call.operands[kA].rows, size_of(call))
    return run(call, kMultiplyPivots, 1, 1)
