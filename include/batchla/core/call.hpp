// The call record: everything that a back end or a kernel is told about a call.
#pragma once

#include "batchla/core/compiler.hpp"

namespace batchla {

// The four that batchla computes in come first, in the order of BLAS's s, d, c and z.
enum Dtype {
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kInt32,
  kBool,
  kInt8,
  kInt16,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16
};

BATCHLA_INLINE constexpr int itemsize(int dtype) {
  constexpr int bytes[] = {4, 8, 8, 16, 4, 1, 1, 2, 8, 1, 2, 4, 8, 2, 2};
  return bytes[dtype];
}

BATCHLA_INLINE constexpr int real_dtype(int dtype) { return dtype % 2; }

// With the slots that each one reads and writes. All of them write kInfo, if it is given.
enum Routine {
  kFactor,    // kA -> kX, with any pivots in kPivots, and kTau for QR
  kSolve,     // kA, kB -> kX
  kInv,       // kA -> kX
  kDet,       // kA -> kX
  kSlogdet,   // kA -> sign in kX, logarithm in kY
  kLogdet,    // kA -> logarithm in kY
  kUnpack,    // kA -> P in kX, L in kY, U in kZ
  kFormQ,     // kA -> Q in kX, and R in kY unless kFactored
  kFormR,     // kA -> R in kY
  kApplyQ,    // kA, kB -> kX, and R in kY unless kFactored
  kSweep,     // kA, a triangle, and kX -> kX, for the blocked tier
  kExchange,  // kPivots, kX and kZ -> kX and kZ, likewise
  kRepairQr,  // kA -> kX and kTau, where a vendor's QR factors in those may be wrong
  kEigh,      // kA -> kValues, and with kVectors kX
  kSvd,       // kA -> kValues, and with kVectors U in kX and V^H in kY. Never wide in a back end.
  // kA, square -> its singular values in kValues, and with kVectors each times its row of V^H in kX
  kOrthogonalize,
  // R in kA and Q^H b in kB -> kX, squared residuals in kY, kRank, and with kSpectrum kValues
  kTruncatedSolve,
  kCholeskyGradient,  // A factor in kA and its gradient in kB -> kX. Only lanes have these two.
  kEighGradient,      // Vectors in kA, kValues, and their gradients in kB and kCutoff -> kX
  // Back ends never see the rest, which are made of the routines above. See pyx/_recipes/.
  kLstsq,          // kA, kB -> as kTruncatedSolve
  kPinv,           // kA -> kX
  kMatrixRank,     // kA -> kRank
  kCond,           // kA -> kX, in the 2-norm
  kFrobeniusCond,  // kA -> kX
  kNuclearCond,    // kA -> kX
  kSumCond,        // kA -> kX, in the 1-norm, or with kTranspose in the infinity norm
  kProduct         // kA, kB -> kX, for gradients
};

// A call works with LU factors, unless it has kPositive, kTriangular, kHouseholder, kHermitian or
// kSingular.
enum Flag {
  kFactored = 1,  // kA holds factors, with their kPivots and kTau, and any info in kPrior.
  kNoPivoting = 2,
  kTranspose = 4,  // Back ends see it only with LU and kApplyQ.
  kConjugate = 8,
  kPositive = 16,    // Cholesky. Back ends see it only with the lower triangle.
  kTriangular = 32,  // Always with kFactored: the matrix is its own factor.
  kUpper = 64,
  kUnitDiagonal = 128,
  kHouseholder = 256,  // QR. With kFactored, kPrior is always given.
  kColumnPivoting = 512,
  kComplete = 1024,   // Q, or U, has more columns than the matrix.
  kHermitian = 2048,  // Eigenvalues. Back ends see it only with the lower triangle.
  kSingular = 4096,   // Singular values.
  kVectors = 8192,
  kSpectrum = 16384,
  kAbsolute = 32768,  // The cutoff is not relative to the largest singular value.
  kSmallest = 65536,  // A norm takes the smallest value or sum, not the largest.
  // Part of a larger matrix. A team pads it with zeros, and stores its factors even if they failed.
  kPanel = 131072,
  kCooperative = 262144  // Only in a kernel's `Spec`: see gpu/gang.cuh.
};

BATCHLA_INLINE constexpr bool is_spectral(int flags) { return flags & (kHermitian | kSingular); }

BATCHLA_INLINE constexpr bool reads_triangle(int flags) {
  return flags & (kPositive | kTriangular | kHermitian);
}

BATCHLA_INLINE constexpr bool is_lu(int flags) {
  return !reads_triangle(flags) && !(flags & (kHouseholder | kSingular));
}

BATCHLA_INLINE constexpr bool has_pivots(int flags) {
  return is_lu(flags) || flags & kColumnPivoting;
}

// Whether a routine takes its right-hand sides from kB. Others start from the identity.
BATCHLA_INLINE constexpr bool reads_b(int routine) {
  return routine == kSolve || routine == kApplyQ || routine == kLstsq;
}

BATCHLA_INLINE constexpr bool is_gradient(int routine) {
  return routine == kCholeskyGradient || routine == kEighGradient;
}

// Whether a QR routine multiplies by the adjoint of Q.
BATCHLA_INLINE constexpr bool applies_adjoint(int routine, int flags) {
  return routine == kSolve || flags & kTranspose;
}

enum Slot { kA, kB, kTau, kCutoff, kPivots, kPrior, kInfo, kX, kY, kZ, kValues, kRank, kSlots };

// Why an operand's bytes cannot be read as they are.
enum LayoutFlag { kConjugated = 1, kNegated = 2, kByteSwapped = 4, kMisaligned = 8 };

// The negative values of `info`.
enum Failure { kNotFinite = -1, kBadPivots = -2 };

constexpr int kNotConverged = 1;

constexpr int kBatchDims = 4;

// A batch of matrices. A vector is one column, and a scalar is 1 x 1. Strides count bytes.
struct Operand {
  char* data;  // Null if the operand is not given.
  int64 row_stride, col_stride, batch_stride[kBatchDims];
  int rows, cols, dtype, layout_flags;
};

// One matrix of an operand.
template <class T>
struct Strided {
  char* data;
  int64 row_stride, col_stride;

  BATCHLA_INLINE T& operator()(int64 i = 0, int64 j = 0) const {
    return *reinterpret_cast<T*>(data + i * row_stride + j * col_stride);
  }
};

struct Call {
  int routine, flags, dtype;
  int ndim;  // At least 1.
  int64 extent[kBatchDims], count;
  Operand operands[kSlots];
  double cutoff;      // For singular values that count as zero, unless kCutoff is given.
  int* failure_flag;  // If given, set when a matrix fails in a way that `check=True` raises for.
  int device;         // Negative for the host.
  void* stream;
  char* sync_memory;  // For the gangs of one launch, each of which has `sync_bytes`.
  int64 sync_bytes;

  template <class T>
  BATCHLA_INLINE Strided<T> matrix(int slot, int64 index) const {
    const Operand& operand = operands[slot];
    int64 offset = 0;
    BATCHLA_KEEP_ROLLED
    for (int d = ndim - 1; d > 0; --d) {
      const int64 outer = index / extent[d];
      offset += (index - outer * extent[d]) * operand.batch_stride[d];
      index = outer;
    }
    offset += index * operand.batch_stride[0];
    return {operand.data + offset, operand.row_stride, operand.col_stride};
  }

  BATCHLA_INLINE bool has(int slot) const { return operands[slot].data != nullptr; }

  BATCHLA_INLINE int prior(int64 index) const {
    return has(kPrior) ? matrix<int>(kPrior, index)() : 0;
  }

  BATCHLA_INLINE void report(int64 index, int info) const {
    if (has(kInfo)) matrix<int>(kInfo, index)() = info;
    if (failure_flag && info != 0 && (info != kNotFinite || is_spectral(flags))) *failure_flag = 1;
  }

  BATCHLA_INLINE void set_rank(int64 index, int rank) const {
    if (operands[kRank].dtype == kInt64) {
      matrix<int64>(kRank, index)() = rank;
    } else {
      matrix<int>(kRank, index)() = rank;
    }
  }
};

// Whether a zero pivot leaves the result meaningful. If not, the result is NaN.
BATCHLA_INLINE constexpr bool survives_zero_pivot(int routine, int flags) {
  return routine != kSolve && routine != kInv && !(flags & (kNoPivoting | kSingular)) &&
         !reads_triangle(flags);
}

// Where the row at `position` is, once the rows at k and `pivot` have changed places.
BATCHLA_INLINE constexpr int after_exchange(int position, int k, int pivot) {
  return position == pivot ? k : position == k ? pivot : position;
}

}  // namespace batchla
