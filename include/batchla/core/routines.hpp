// The routine table: everything that batchla can compute, with each routine's operands.
//
// Kernels see only the names in this file's first half. The table itself is for the host.
#pragma once

#include "batchla/core/dtypes.hpp"

namespace batchla {

// The routines that share an algorithm, and so an entry point in kernels/.
enum Family {
  kLuFamily,
  kCholeskyFamily,
  kTriangularFamily,
  kQrFamily,
  kEighFamily,
  kSvdFamily,
  kLstsqFamily,
  kProductFamily,
  kFunctionFamily,
  kPolynomialFamily,
  kEigFamily,
  kBandFamily,
  kConditionFamily
};

// What a routine does with a factorization, for the code that serves every such family.
enum Task { kNoTask, kFactor, kSolve, kInvert, kApply };

// In the order of the table.
enum Routine {
  kLuFactor,
  kLuSolve,
  kLuInvert,
  kDet,
  kSlogdet,
  kUnpackLu,
  kExchangeRows,
  kRepairLu,
  kCholeskyFactor,
  kCholeskySolve,
  kCholeskyInvert,
  kLogdet,
  kTriangularSolve,
  kTriangularInvert,
  kSubstitute,
  kQrFactor,
  kQrSolve,
  kFormQ,
  kFormR,
  kApplyQ,
  kRepairQr,
  kEigh,
  kRepairVectors,
  kSvd,
  kOrthogonalize,
  kPinv,
  kMatrixRank,
  kCond,
  kFrobeniusCond,
  kNuclearCond,
  kSumCond,
  kLstsq,
  kTruncatedSolve,
  kProduct,
  kGeneralizedEigh,
  kHermitianFunction,
  kFunctionDerivative,
  kSkewSolve,
  kWeigh,
  kExpm,
  kExpmDerivative,
  kPolar,
  kNearestRotation,
  kTridiagonalize,
  kTridiagonalEigh,
  kSharedSolve,
  kShorten,
  kScaledQr,
  kEig,
  kSchur,
  kComplexSchur,
  kRepairEig,
  kTridiagonalSolve,
  kBandedSolve,
  kRcond,
  kConditionedSolve,
  kConditionedInvert,
  kSymmetricSolve,
  kRoutineCount
};

// A routine's options. Programs saved by torch.export hold these numbers, so they never change.
enum Flag {
  kFactored = 1,  // kA holds factors, with their kPivots and kTau, and any info in kPrior.
  kNoPivoting = 2,
  kTranspose = 4,  // Back ends see it only with LU and kApplyQ.
  kConjugate = 8,
  kTriangular = 32,  // Only one triangle of kA is read, and the other is zero.
  kUpper = 64,
  kUnitDiagonal = 128,
  kColumnPivoting = 512,
  kComplete = 1024,  // Q, or U, has more columns than the matrix.
  // Only one triangle of the matrix or its factor is read. Back ends see the lower.
  kHermitian = 2048,
  kVectors = 8192,
  kSpectrum = 16384,  // Least squares also gives the singular values.
  kAbsolute = 32768,  // The cutoff is not relative to the largest singular value.
  kSmallest = 65536,  // A norm takes the smallest value or sum, not the largest.
  // Part of a larger matrix. A team pads it with zeros, and stores its factors even if they failed.
  kPanel = 1 << 17,
  kCooperative = 1 << 18,  // Only in a kernel's `Spec`: see simt/cooperative.cuh.
  kNeedsFinite = 1 << 19,  // `check=True` raises for a matrix that is not finite.
  kTauDiagonal = 1 << 20,  // In kSubstitute, the reciprocals of kTau stand for the diagonal.
  kTinyValues = 1 << 21,   // Singular values below the roundoff matter.
  kTiled = 1 << 22,        // Only in a kernel's `Spec`: its extents are those of one tile of many.
  kAtolAlone = 1 << 23,    // Where the absolute tolerance is positive, there is no relative cutoff.
  // The function of a Hermitian matrix. With neither, it is a power.
  kExponential = 1 << 24,
  kLogarithmic = 1 << 25,
  kTensorCores = 1 << 26,    // Only in a kernel's `Spec`: see simt/fragment.cuh.
  kSkew = 1 << 27,           // kWeigh is a step of kSkewSolve.
  kComplexResult = 1 << 28,  // Only in the `Spec` of a kernel whose own dtype is real.
  // Only in the `Spec` of a block's product: which of the factors lie by columns.
  kColumnMajorA = 1 << 29,
  kColumnMajorB = 1 << 30
};

// The places of a call's operands. Operands that no routine has together may share one.
enum Slot {
  kA,  // Four inputs, of which the first is the matrix.
  kB,
  kC,
  kD,
  kTau,  // The parts of a factorization beside its matrix, which are read or written.
  kPivots,
  kPrior,  // The info of the step before.
  kInfo,
  kX,  // Four results.
  kY,
  kZ,
  kW,
  kWork,  // Scratch memory.
  kSlots,

  kInverse = kC,
  kCutoff = kD,
  kAtol = kC,
  kBelow = kC,
  kAbove = kD,
  kLogarithm = kY,
  kL = kY,
  kR = kY,
  kVh = kY,
  kResiduals = kY,
  kMatrixPivots = kY,
  kPositive = kY,
  kPrepared = kY,
  kBands = kY,
  kForm = kY,
  kU = kZ,
  kValues = kZ,
  kRightPart = kZ,
  kRank = kW,
  kNormBits = kWork
};

BATCHLA_INLINE constexpr bool reads_triangle(int flags) {
  return flags & (kTriangular | kHermitian);
}

// Whether a task takes its right-hand sides from kB. Others start from the identity.
BATCHLA_INLINE constexpr bool reads_b(int task) { return task == kSolve || task == kApply; }

BATCHLA_INLINE constexpr bool has_pivots(int family, int flags) {
  return family == kLuFamily || flags & kColumnPivoting;
}

// Whether a QR routine multiplies by the adjoint of Q.
BATCHLA_INLINE constexpr bool applies_adjoint(int routine, int flags) {
  return routine == kQrSolve || flags & kTranspose;
}

// Whether a zero pivot leaves the result meaningful. If not, the result is NaN.
BATCHLA_INLINE constexpr bool survives_zero_pivot(int routine, int flags) {
  const bool of_lu = routine == kLuFactor || routine == kDet || routine == kSlogdet;
  const bool of_qr =
      routine == kQrFactor || routine == kFormQ || routine == kFormR || routine == kApplyQ;
  return (of_lu || of_qr) && !(flags & kNoPivoting) && !reads_triangle(flags);
}

// The highest derivative of a Hermitian matrix's function.
constexpr int kMostDirections = 3;

// How many matrices stand for one: a value, and perhaps its derivative.
BATCHLA_INLINE constexpr int parts_of(int routine) { return routine == kExpmDerivative ? 2 : 1; }

#ifndef __CUDACC__

// How an operand's dtype follows from the call's, to which the kSameDtype inputs are promoted.
enum DtypeRule { kSameDtype, kRealDtype, kComplexDtype, kIndices, kCount32, kCount64 };

constexpr int dtype_by(int rule, int dtype) {
  const int dtypes[] = {dtype, real_dtype(dtype), complex_dtype(dtype), kInt32, kInt32, kInt64};
  return dtypes[rule];
}

enum ShapeRule { kAnyShape, kNotWide, kNotEmpty, kNotComplex };

struct NamedOperand {
  const char* name = nullptr;  // Null past the last.
  int slot = 0, dtype_rule = kSameDtype;
  bool may_be_conjugated = false;  // Back ends read its layout flag, which saves a copy.
};

struct RoutineRow {
  int routine;
  const char* name;
  const char* lack;  // What is said of a back end that does not take it.
  int family, task;
  int flags;  // That every call of it has.
  // Every routine also writes kInfo, if that is given. Flags say which of the others it has.
  NamedOperand inputs[kSlots], outputs[kSlots];
  const char* planner = nullptr;  // In pyx/_plans/. With none, a back end runs the call whole.
  int shape_rule = kAnyShape;
};

// Each is also the name of the family's file in kernels/.
inline constexpr const char* kFamilyNames[] = {
    "lu",      "cholesky", "triangular", "qr",  "eigh", "svd",      "lstsq",
    "product", "function", "polynomial", "eig", "band", "condition"};

namespace table {

constexpr NamedOperand a{"a", kA}, b{"b", kB}, x{"x", kX}, tau{"tau", kTau};
constexpr NamedOperand direction{"direction", kB};
constexpr NamedOperand pivots{"pivots", kPivots, kIndices}, prior{"prior", kPrior, kIndices};
constexpr NamedOperand values{"values", kValues, kRealDtype}, cutoff{"cutoff", kCutoff, kRealDtype};
constexpr NamedOperand logarithm{"logarithm", kLogarithm, kRealDtype}, r{"r", kR};
constexpr NamedOperand residuals{"residuals", kResiduals, kRealDtype},
    rank{"rank", kRank, kCount32};
constexpr NamedOperand condition{"condition", kX, kRealDtype}, atol{"atol", kAtol, kRealDtype};

// clang-format off
inline constexpr RoutineRow rows[] = {
  // P A = L U, with the factors packed in x.
  {kLuFactor, "lu_factor", "has no LU factorization", kLuFamily, kFactor, 0, {a}, {x, pivots}},
  // A X = B, or with kTranspose and kConjugate the system of the transpose or adjoint.
  {kLuSolve, "lu_solve", "has no LU solve", kLuFamily, kSolve, 0, {a, pivots, prior, b}, {x}},
  {kLuInvert, "lu_invert", "has no inverse", kLuFamily, kInvert, 0, {a, pivots, prior}, {x}},
  {kDet, "det", "has no determinant", kLuFamily, kNoTask, 0, {a, pivots, prior}, {x}},
  {kSlogdet, "slogdet", "has no determinant", kLuFamily, kNoTask, 0,
   {a, pivots, prior}, {{"sign", kX}, logarithm}},
  // A = P L U, from packed factors.
  {kUnpackLu, "unpack_lu", "cannot unpack factors", kLuFamily, kNoTask, kFactored,
   {a, pivots, prior}, {{"p", kX}, {"l", kL}, {"u", kU}}},
  // Applies a panel's row exchanges to the columns on its left, x, and on its right.
  {kExchangeRows, "exchange_rows", "has no row exchange", kLuFamily, kNoTask, 0,
   {pivots}, {x, {"right_part", kRightPart}, {"matrix_pivots", kMatrixPivots, kIndices}}},
  // Replaces a vendor's factors of a where they may be wrong. Its info is the prior.
  {kRepairLu, "repair_lu", "has no repair of factors", kLuFamily, kNoTask, 0,
   {a, prior}, {x, pivots}},

  // A = L L^H
  {kCholeskyFactor, "cholesky_factor", "has no Cholesky factorization", kCholeskyFamily, kFactor,
   kHermitian, {a}, {x}},
  {kCholeskySolve, "cholesky_solve", "has no Cholesky solve", kCholeskyFamily, kSolve, kHermitian,
   {a, prior, b}, {x}},
  {kCholeskyInvert, "cholesky_invert", "has no Cholesky inverse", kCholeskyFamily, kInvert,
   kHermitian | kFactored, {a, prior}, {x}},
  {kLogdet, "logdet", "has no determinant", kCholeskyFamily, kNoTask, kHermitian | kFactored,
   {a, prior}, {logarithm}},

  // A triangle is its own factor.
  {kTriangularSolve, "triangular_solve", "has no triangular solve", kTriangularFamily, kSolve,
   kTriangular | kFactored, {a, b}, {x}},
  {kTriangularInvert, "triangular_invert", "has no triangular solve", kTriangularFamily, kInvert,
   kTriangular | kFactored, {a}, {x}},
  // Overwrites x with the solution for a small lower triangle, in the blocked tier.
  {kSubstitute, "substitute", "has no triangular solve", kTriangularFamily, kNoTask, 0,
   {a, tau}, {x}},

  // A P = Q R, with R and Q's reflectors packed in x. Stored factors always come with a prior.
  {kQrFactor, "qr_factor", "has no QR factorization", kQrFamily, kFactor, 0, {a}, {x, tau, pivots}},
  {kQrSolve, "qr_solve", "has no triangular solve", kQrFamily, kSolve, kFactored,
   {a, tau, prior, pivots, b}, {x}, nullptr, kNotWide},
  // These three also give R, unless they start from factors.
  {kFormQ, "form_q", "cannot form or apply Q", kQrFamily, kNoTask, 0,
   {a, tau, prior}, {{"q", kX}, r}},
  {kFormR, "form_r", "has no QR factorization", kQrFamily, kNoTask, 0, {a, tau, prior}, {r}},
  {kApplyQ, "apply_q", "cannot form or apply Q", kQrFamily, kApply, 0, {a, tau, prior, b}, {x, r}},
  // Replaces a vendor's factors of a where they may be wrong.
  {kRepairQr, "repair_qr", "has no repair of factors", kQrFamily, kNoTask, 0, {a}, {x, tau}},

  // A = V diag(values) V^H
  {kEigh, "eigh", "has no SVD or eigenvalues", kEighFamily, kNoTask, kHermitian | kNeedsFinite,
   {a}, {values, {"vectors", kX}}, "eigh"},
  // Replaces a vendor's SVD of a, or with kHermitian its eigendecomposition, where that is wrong.
  {kRepairVectors, "repair_vectors", "has no repair of factors", kEighFamily, kNoTask, kVectors,
   {a}, {{"u", kX}, values, {"vh", kVh}}},

  // A = U diag(values) V^H. A back end never sees a wide matrix.
  {kSvd, "svd", "has no SVD or eigenvalues", kSvdFamily, kNoTask, kNeedsFinite,
   {a}, {{"u", kX}, values, {"vh", kVh}}, "svd"},
  // The singular values of an upper triangle, and with kVectors x = diag(values) V^H.
  {kOrthogonalize, "orthogonalize", "has no Jacobi iteration", kSvdFamily, kNoTask, kNeedsFinite,
   {a}, {values, x}},
  {kPinv, "pinv", "has no pseudoinverse", kSvdFamily, kNoTask, kNeedsFinite,
   {a, cutoff, atol}, {x}, "pinv"},
  {kMatrixRank, "matrix_rank", "has no rank", kSvdFamily, kNoTask, kNeedsFinite,
   {a, cutoff, atol}, {{"rank", kRank, kCount64}}, "rank"},
  // The condition number in the 2-norm, Frobenius's and the nuclear norm.
  {kCond, "cond", "has no condition number", kSvdFamily, kNoTask, kNeedsFinite,
   {a}, {condition}, "cond", kNotEmpty},
  {kFrobeniusCond, "frobenius_cond", "has no condition number", kSvdFamily, kNoTask, kNeedsFinite,
   {a}, {condition}, "cond", kNotEmpty},
  {kNuclearCond, "nuclear_cond", "has no condition number", kSvdFamily, kNoTask, kNeedsFinite,
   {a}, {condition}, "cond", kNotEmpty},
  // In the 1-norm, or with kTranspose the infinity norm.
  {kSumCond, "sum_cond", "has no condition number", kSvdFamily, kNoTask, kNeedsFinite,
   {a}, {condition}, "sum_cond", kNotEmpty},

  // The shortest X that minimises |A X - B|, with the squared residuals.
  {kLstsq, "lstsq", "has no least squares", kLstsqFamily, kNoTask, kNeedsFinite,
   {a, b}, {x, residuals, rank, values}, "lstsq"},
  // The same, from R and Q^H B. With kFactored, x starts as the solution for full rank, and R's
  // inverse is given, and is overwritten.
  {kTruncatedSolve, "truncated_solve", "has no least squares", kLstsqFamily, kNoTask, kNeedsFinite,
   {a, b, {"inverse", kInverse}}, {x, residuals, rank, values}},

  // X = A B. With kTranspose, a and x are columns that stand for rows.
  {kProduct, "product", "has no product", kProductFamily, kNoTask, 0,
   {{"a", kA, kSameDtype, true}, {"b", kB, kSameDtype, true}}, {x}, "product"},

  // A V = B V diag(values), with V^H B V = I.
  {kGeneralizedEigh, "generalized_eigh", "has no SVD or eigenvalues", kEighFamily, kNoTask,
   kHermitian | kNeedsFinite, {a, {"metric", kB}}, {values, {"vectors", kX}}, "generalized_eigh"},

  // X = V diag(f(values)) V^H. The call's cutoff is a floor, and its parameter any exponent.
  {kHermitianFunction, "hermitian_function", "has no SVD or eigenvalues", kFunctionFamily, kNoTask,
   kHermitian | kVectors | kNeedsFinite, {a}, {x}, "function"},
  // Its derivative along the Hermitian parts of one to three directions.
  {kFunctionDerivative, "function_derivative", "has no SVD or eigenvalues", kFunctionFamily, kNoTask,
   kHermitian | kNeedsFinite, {a, direction, {"second", kC}, {"third", kD}}, {x}, "derivative"},
  // A X + X A = E - E^H, for the direction E.
  {kSkewSolve, "skew_solve", "has no SVD or eigenvalues", kFunctionFamily, kNoTask,
   kHermitian | kNeedsFinite, {a, direction}, {x}, "derivative"},
  // A first derivative, from the eigenvectors in a, their values, and what the slopes share.
  {kWeigh, "weigh", "has no kernel for a derivative", kFunctionFamily, kNoTask, 0,
   {a, direction, values, {"prepared", kPrepared, kRealDtype}}, {x}},

  {kExpm, "expm", "has no exponential", kPolynomialFamily, kNoTask, kNeedsFinite, {a}, {x}},
  {kExpmDerivative, "expm_derivative", "has no exponential", kPolynomialFamily, kNoTask,
   kNeedsFinite, {a, direction}, {x}},
  // A = U P, or with kTranspose P U. Back ends see only the first.
  {kPolar, "polar", "has no polar decomposition", kPolynomialFamily, kNoTask, kNeedsFinite,
   {a}, {{"u", kX}, {"p", kPositive}}, "polar"},
  {kNearestRotation, "nearest_rotation", "has no polar decomposition", kPolynomialFamily, kNoTask,
   kNeedsFinite, {a}, {x}, "polar", kNotComplex},

  // A = unit Q T Q^H, with Q's reflectors below x's subdiagonal. T's diagonal is the first column of
  // the bands. Its off-diagonal is the second, which ends with the unit.
  {kTridiagonalize, "tridiagonalize", "has no tridiagonal reduction", kEighFamily, kNoTask,
   kHermitian | kNeedsFinite, {a}, {x, tau, {"bands", kBands, kRealDtype}}},
  // unit T = X diag(values) X^T, from those bands. X is real, whatever its dtype.
  {kTridiagonalEigh, "tridiagonal_eigh", "has no tridiagonal reduction", kEighFamily, kNoTask,
   kNeedsFinite, {{"bands", kA, kRealDtype}, prior}, {values, {"vectors", kX}}},
  // kLstsq, from the SVD of a scaled matrix that many entries share. Its size is in kNormBits.
  {kSharedSolve, "shared_solve", "has no least squares", kLstsqFamily, kNoTask, kNeedsFinite,
   {{"u", kA}, b, {"vh", kC}, values, prior}, {x, residuals, rank}},
  // R, and Q^H B with its rows past R replaced by one, which has their columns' lengths.
  {kShorten, "shorten", "has no least squares", kQrFamily, kNoTask, 0, {a, b}, {x, r}},
  // Q and R, both times a power of two that brings A near 1. Then A's pseudoinverse is r's times x^H.
  {kScaledQr, "scaled_qr", "has no pseudoinverse", kQrFamily, kNoTask, 0, {a}, {x, r}},

  // A V = V diag(values), for any square.
  {kEig, "eig", "has no general eigenvalues", kEigFamily, kNoTask, kNeedsFinite,
   {a}, {{"values", kValues, kComplexDtype}, {"vectors", kX, kComplexDtype}}},
  // A = Z T Z^H. A real T has a block of 2 x 2 for each pair of complex values.
  {kSchur, "schur", "has no Schur form", kEigFamily, kNoTask, kNeedsFinite | kVectors,
   {a}, {{"t", kForm}, {"z", kX}}},
  {kComplexSchur, "complex_schur", "has no Schur form", kEigFamily, kNoTask, kNeedsFinite | kVectors,
   {a}, {{"t", kForm, kComplexDtype}, {"z", kX, kComplexDtype}}, "complex_schur"},
  // kEig, from a vendor's values, vectors and info for the scaled matrix, wherever those are right.
  {kRepairEig, "repair_eig", "has no repair of factors", kEigFamily, kNoTask, kNeedsFinite | kVectors,
   {a, {"found_vectors", kB}, {"found_values", kC, kComplexDtype}, prior},
   {{"values", kValues, kComplexDtype}, {"vectors", kX, kComplexDtype}}},

  // A X = B, where a is the diagonal.
  {kTridiagonalSolve, "tridiagonal_solve", "has no banded solve", kBandFamily, kNoTask, 0,
   {a, {"below", kBelow}, {"above", kAbove}, b}, {x}},
  // Here a's rows are the diagonals, from the highest. The parameter counts those below the main one.
  {kBandedSolve, "banded_solve", "has no banded solve", kBandFamily, kNoTask, 0, {a, b}, {x}},

  // An estimate of 1 / (|A| |inv(A)|), in the 1-norm.
  {kRcond, "rcond", "has no condition estimate", kConditionFamily, kNoTask, 0,
   {a}, {condition}, "conditioned", kNotEmpty},
  // These fail a matrix whose estimate is below the cutoff. With kNoPivoting it is positive definite.
  {kConditionedSolve, "conditioned_solve", "has no condition estimate", kConditionFamily, kSolve, 0,
   {a, b}, {x}, "conditioned"},
  {kConditionedInvert, "conditioned_invert", "has no condition estimate", kConditionFamily, kInvert,
   0, {a}, {x}, "conditioned"},
  // kLuSolve, or with a cutoff kConditionedSolve, of the matrix that a triangle stands for. With
  // kTranspose, its mirror image is not conjugated.
  {kSymmetricSolve, "symmetric_solve", "has no LU solve", kConditionFamily, kNoTask, kHermitian,
   {a, b}, {x}, "symmetric_solve"},
};
// clang-format on

constexpr bool is_in_order(int i = 0) {
  return i == kRoutineCount || (rows[i].routine == i && is_in_order(i + 1));
}
static_assert(sizeof(rows) == kRoutineCount * sizeof(RoutineRow) && is_in_order());

}  // namespace table

constexpr const RoutineRow* row_of(int routine) { return &table::rows[routine]; }

// Whether entries of a batch that have the same matrix can share its factorization.
constexpr bool shares_factors(int routine) {
  const int family = row_of(routine)->family;
  return family != kProductFamily && family != kFunctionFamily && family != kPolynomialFamily &&
         family != kEigFamily && family != kBandFamily && routine != kGeneralizedEigh;
}

// A family's routine for a task, or -1.
constexpr int routine_for(int family, int task) {
  for (const RoutineRow& row : table::rows) {
    if (row.family == family && row.task == task) return row.routine;
  }
  return -1;
}

#endif

}  // namespace batchla
