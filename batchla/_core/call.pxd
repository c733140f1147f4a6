# The call record of include/batchla/core/, and the ways in which its batch is reshaped.

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.string cimport memset


cdef extern from "batchla/core/call.hpp" namespace "batchla" nogil:
    ctypedef long long int64

    enum:
        kFloat32, kFloat64, kComplex64, kComplex128, kInt32, kBool, kInt8, kInt16, kInt64
        kUint8, kUint16, kUint32, kUint64, kFloat16, kBfloat16
        kLuFamily, kCholeskyFamily, kTriangularFamily, kQrFamily, kEighFamily, kSvdFamily
        kLstsqFamily, kFunctionFamily, kPolynomialFamily, kEigFamily, kBandFamily, kConditionFamily
        kNoTask, kFactor, kSolve, kInvert
        # Only the routines that shared code treats apart need be here.
        kLuFactor, kLuSolve, kLuInvert, kDet, kSlogdet, kUnpackLu, kExchangeRows, kRepairLu
        kCholeskyFactor, kCholeskySolve, kLogdet, kTriangularSolve, kTriangularInvert, kSubstitute
        kQrFactor, kQrSolve, kFormQ, kFormR, kApplyQ, kRepairQr
        kEigh, kRepairVectors, kSvd, kOrthogonalize, kPinv, kMatrixRank, kSumCond, kLstsq
        kTruncatedSolve, kProduct, kGeneralizedEigh, kHermitianFunction, kExpmDerivative, kPolar
        kSkewSolve, kWeigh, kNearestRotation, kTridiagonalize, kTridiagonalEigh, kSharedSolve
        kShorten, kScaledQr, kEig, kSchur, kRepairEig, kTridiagonalSolve, kBandedSolve, kRcond
        kConditionedSolve, kRoutineCount
        kFactored, kNoPivoting, kTranspose, kConjugate, kTriangular, kUpper, kUnitDiagonal
        kColumnPivoting, kComplete, kHermitian, kVectors, kSpectrum, kAbsolute, kSmallest, kPanel
        kCooperative, kNeedsFinite, kTauDiagonal, kTinyValues, kTiled, kAtolAlone
        kExponential, kLogarithmic, kTensorCores, kSkew
        kComplexResult, kColumnMajorA, kColumnMajorB
        kA, kB, kC, kTau, kPivots, kPrior, kInfo, kX, kWork, kSlots
        kCutoff, kAtol
        kInverse, kR, kVh, kResiduals, kMatrixPivots, kValues, kRightPart, kNormBits, kPositive
        kLogarithm, kPrepared, kBands, kForm
        kSameDtype, kRealDtype, kIndices
        kAnyShape, kNotWide, kNotEmpty, kNotComplex
        kConjugated, kNegated, kByteSwapped, kMisaligned
        kBatchDims

    struct NamedOperand:
        const char* name
        int slot, dtype_rule
        bint may_be_conjugated

    struct RoutineRow:
        const char* name
        const char* lack
        int family, task, flags
        const NamedOperand* inputs
        const NamedOperand* outputs
        const char* planner
        int shape_rule

    struct Operand:
        char* data
        int64 row_stride, col_stride
        int64 batch_stride[kBatchDims]
        int rows, cols, dtype, layout_flags

    struct Allocator:
        char* (*take)(void* context, int64 nbytes, int device, void* stream) noexcept nogil
        void (*give)(void* context, char* memory, int device, void* stream) noexcept nogil
        void* context

    struct Call:
        int routine, flags, dtype, ndim
        int64 extent[kBatchDims]
        int64 count
        Operand operands[kSlots]
        double cutoff, parameter
        int* failure_flag
        int device
        void* stream
        const Allocator* allocator
        char* sync_memory
        int64 sync_bytes

    const char* const* kFamilyNames
    const RoutineRow* row_of(int routine)
    bint shares_factors(int routine)
    int routine_for(int family, int task)
    int itemsize(int dtype)
    int real_dtype(int dtype)
    int complex_dtype(int dtype)
    int dtype_by(int rule, int dtype)
    bint reads_triangle(int flags)
    bint has_pivots(int family, int flags)
    bint task_reads_b "batchla::reads_b"(int task)
    bint applies_adjoint(int routine, int flags)
    int64 ceil_div "batchla::ceil_div<batchla::int64>"(int64, int64)
    int64 power_of_two_from(int64)


cdef enum:
    # Up to this size a broadcast matrix is factored for each entry, so its route never changes.
    FIXED_ROUTE_SIZE = 64
    MAX_RHS = 32  # Of kTruncatedSolve.
    FULL_U_ROWS = 32  # Up to here a staged U is square, which is all that gesvdjBatched writes.


cdef inline double epsilon_of(int dtype) noexcept nogil:
    return FLT_EPSILON if real_dtype(dtype) == kFloat32 else DBL_EPSILON


cdef inline int size_of(const Call* call) noexcept nogil:
    cdef int size = max(call.operands[kA].rows, call.operands[kA].cols)
    return max(size, call.operands[kB].cols) if call.routine == kProduct else size


cdef inline int steps_of(const Call* call) noexcept nogil:
    return min(call.operands[kA].rows, call.operands[kA].cols)


cdef inline int family_of(const Call* call) noexcept nogil:
    return row_of(call.routine).family


cdef inline int task_of(const Call* call) noexcept nogil:
    return row_of(call.routine).task


cdef inline void set_routine(Call* call, int routine, int flags) noexcept nogil:
    call.routine, call.flags = routine, flags | row_of(routine).flags


cdef inline bint is_factorization(const Call* call) noexcept nogil:
    """Whether it makes or uses factors that take a fixed number of steps, with no iteration."""
    return family_of(call) in (kLuFamily, kCholeskyFamily, kTriangularFamily, kQrFamily)


cdef inline bint is_polar(const Call* call) noexcept nogil:
    return call.routine in (kPolar, kNearestRotation)


cdef inline bint is_qr(const Call* call) noexcept nogil:
    return family_of(call) == kQrFamily


cdef inline bint reads_b(const Call* call) noexcept nogil:
    return task_reads_b(task_of(call))


cdef inline bint solves(const Call* call) noexcept nogil:
    """Whether the result is made column by column, from kB or from the identity."""
    return reads_b(call) or task_of(call) == kInvert or call.routine == kFormQ


cdef inline bint reads_off(const Call* call) noexcept nogil:
    """Whether the result is one that a pass can read off factors."""
    return call.routine in (kDet, kSlogdet, kLogdet, kUnpackLu, kFormR)


cdef inline bint needs_no_backend(const Call* call) noexcept nogil:
    if call.routine == kProduct and call.operands[kB].cols == 0:
        return True
    return steps_of(call) == 0 or call.flags & kFactored and reads_off(call)


cdef inline bint varies(const Call* call, int dim) noexcept nogil:
    """Whether the matrix to factor, or its factors, differ along a batch dimension."""
    return call.extent[dim] > 1 and (
        not shares_factors(call.routine)
        or call.operands[kA].batch_stride[dim] != 0
        or call.operands[kPivots].batch_stride[dim] != 0 and call.flags & kFactored
        or call.operands[kTau].batch_stride[dim] != 0 and call.flags & kFactored
        or call.operands[kPrior].batch_stride[dim] != 0
    )


cdef inline void narrow(Call* call, int dim, int64 start, int64 extent) noexcept nogil:
    """Keep `extent` entries of a batch dimension, from `start` on."""
    cdef int slot
    call.count = call.count // call.extent[dim] * extent
    call.extent[dim] = extent
    for slot in range(kSlots):
        call.operands[slot].data += start * call.operands[slot].batch_stride[dim]


cdef inline Call distinct(const Call* call) noexcept nogil:
    """The call without the batch entries that only repeat a matrix."""
    cdef Call part = call[0]
    cdef int dim
    for dim in range(call.ndim):
        if call.count and not varies(call, dim):
            narrow(&part, dim, 0, 1)
    return part


cdef inline Call without_operands(const Call* call) noexcept nogil:
    cdef Call bare = call[0]
    memset(bare.operands, 0, sizeof(bare.operands))
    bare.failure_flag = NULL
    return bare


cdef inline int64 bytes_of(Operand x) noexcept nogil:
    """Of one matrix, once it is packed."""
    return <int64>x.rows * x.cols * itemsize(x.dtype)


cdef inline Operand transposed(Operand x) noexcept nogil:
    x.rows, x.cols = x.cols, x.rows
    x.row_stride, x.col_stride = x.col_stride, x.row_stride
    return x


cdef inline Operand conjugated(Operand x) noexcept nogil:
    x.layout_flags ^= kConjugated
    return x


cdef inline Operand adjoint(Operand x) noexcept nogil:
    return conjugated(transposed(x))


cdef inline Operand rows_of(Operand x, int first, int end) noexcept nogil:
    if x.data:
        x.data += first * x.row_stride
    x.rows = end - first
    return x


cdef inline Operand columns_of(Operand x, int first, int end) noexcept nogil:
    return transposed(rows_of(transposed(x), first, end))


cdef inline Operand square_of(Operand x, int first, int end) noexcept nogil:
    return rows_of(columns_of(x, first, end), first, end)


cdef inline Operand backwards(Operand x) noexcept nogil:
    """With its rows in the opposite order."""
    if x.data:
        x.data += (x.rows - 1) * x.row_stride
    x.row_stride = -x.row_stride
    return x


# Scratch memory is laid out twice: from a null start to learn its size, and then for real.
cdef struct Arena:
    char* start
    int64 used


cdef inline char* reserve(Arena* arena, int64 nbytes) noexcept nogil:
    cdef char* data = arena.start + arena.used
    arena.used += ceil_div(nbytes, 256) * 256
    return data


cdef inline Operand packed(
    Arena* arena, const Call* call, int rows, int cols, int dtype
) noexcept nogil:
    """Reserve a row-major matrix for each batch entry. Dimensions of extent 1 broadcast."""
    cdef Operand x
    cdef int64 nbytes = <int64>rows * cols * itemsize(dtype)
    cdef int dim
    memset(&x, 0, sizeof(x))
    x.rows, x.cols, x.dtype = rows, cols, dtype
    x.row_stride, x.col_stride = <int64>cols * itemsize(dtype), itemsize(dtype)
    for dim in reversed(range(call.ndim)):
        x.batch_stride[dim] = nbytes if call.extent[dim] > 1 else 0
        nbytes *= call.extent[dim]
    x.data = reserve(arena, nbytes)
    return x
