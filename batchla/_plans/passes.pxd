from batchla._core.call cimport Call, Operand


cdef extern from "batchla/passes/run.hpp" namespace "batchla" nogil:
    enum:
        kConvert, kScan, kStage, kUnstage, kClear, kFillNan, kPivotsIn, kPivotsOut, kDiagnose
        kReport, kPoint, kKeepOrder, kRestoreOrder, kMultiplyPivots, kSplitFactors
        kMeasure, kScaleDown, kScaleUp, kPerturb, kUnperturb, kMeasureColumns, kOrderColumns
        kMeasureAndScale, kSortIfGraded, kScaleRows, kMeasureDistance
        kMultiply, kApplySigns, kSortBySize, kCountValues, kDivideRows, kSumResiduals, kValueRatio
        kNormProduct, kMultiplyInRuns, kFoldRows
        kMirror, kHermitianPart, kApplyFunction, kWeighDirection, kReportPencil
        kSumColumns, kStartProbes, kTakeSigns, kTakePeaks, kJudge, kEstimatePassesEnd
        kFactorPassesEnd, kConditioningPassesEnd, kSpectralPassesEnd, kFunctionPassesEnd
        kCopiedAtOnce, kProductRows, kMostDirections, kProbes, kEstimatorReals


cdef int apply(const Call* call, int which) except -1 nogil
cdef int convert(const Call* call, Operand source, Operand to) except -1 nogil
cdef int scan(const Call* call, Operand source, Operand to, Operand info) except -1 nogil
cdef int clear(const Call* call, Operand x, Operand info) except -1 nogil
cdef int stage(const Call* call, Operand source, Operand to, Operand info) except -1 nogil
cdef int unstage(const Call* call, Operand source, Operand to, Operand info) except -1 nogil
cdef int upper_part(const Call* call, Operand source, Operand to, Operand info) except -1 nogil
cdef int pivots_in(const Call* call, Operand to, Operand info) except -1 nogil
cdef int pivots_out(const Call* call, Operand source, Operand to) except -1 nogil
cdef int keep_order(const Call* call, Operand pivots) except -1 nogil
cdef int restore_order(
    const Call* call, Operand source, Operand pivots, Operand info
) except -1 nogil
cdef int diagnose(const Call* call, Operand factors, Operand prior, Operand info) except -1 nogil
cdef int report(const Call* call, Operand source, Operand to, int* failure_flag) except -1 nogil
cdef int point(const Call* call, Operand matrices, void** pointers) except -1 nogil
cdef int read_off(const Call* call) except -1 nogil
cdef Operand absent() noexcept nogil
