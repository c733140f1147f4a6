// The call record: everything that a back end or a kernel is told about a call.
#pragma once

#include "batchla/core/routines.hpp"

namespace batchla {

// Why an operand's bytes cannot be read as they are.
enum LayoutFlag { kConjugated = 1, kNegated = 2, kByteSwapped = 4, kMisaligned = 8 };

// The negative values of `info`.
enum Failure { kNotFinite = -1, kBadPivots = -2 };

constexpr int kNotConverged = 1;

// For an eigenvalue at which a function of an n x n matrix is not defined.
BATCHLA_INLINE constexpr int outside_domain(int n) { return n + 1; }

// For an n x n matrix whose reciprocal condition number is below the call's cutoff.
BATCHLA_INLINE constexpr int ill_conditioned(int n) { return n + 1; }

// Of a generalised eigenproblem, from those of the second matrix's factor and the standard problem.
BATCHLA_INLINE constexpr int pencil_info(int of_factor, int n, int reduced) {
  return of_factor > 0 ? n + of_factor : of_factor < 0 ? of_factor : reduced;
}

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

  // The part that starts at this element.
  BATCHLA_INLINE Strided from(int64 top, int64 left = 0) const {
    return {data + top * row_stride + left * col_stride, row_stride, col_stride};
  }

  BATCHLA_INLINE Strided transposed() const { return {data, col_stride, row_stride}; }
};

// Where a call's scratch memory comes from. On a GPU, both functions are in the order of `stream`.
struct Allocator {
  char* (*take)(void* context, int64 bytes, int device, void* stream);  // Null if there is none.
  void (*give)(void* context, char* memory, int device, void* stream);
  void* context;
};

struct Call {
  int routine, flags, dtype;
  int ndim;  // At least 1.
  int64 extent[kBatchDims], count;
  Operand operands[kSlots];
  // Singular values count as zero below a relative cutoff, and up to the parameter, unless kCutoff
  // or kAtol is given. The routine table says what the two are to other routines.
  double cutoff, parameter;
  int* failure_flag;  // If given, set when a matrix fails in a way that `check=True` raises for.
  int device;         // Negative for the host.
  void* stream;
  const Allocator* allocator;  // Null for batchla's own.
  char* sync_memory;           // Of a cooperative launch, which has `sync_bytes` for each matrix.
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
    if (failure_flag && info != 0 && (info != kNotFinite || flags & kNeedsFinite))
      *failure_flag = 1;
  }

  BATCHLA_INLINE void set_rank(int64 index, int rank) const {
    if (operands[kRank].dtype == kInt64) {
      matrix<int64>(kRank, index)() = rank;
    } else {
      matrix<int>(kRank, index)() = rank;
    }
  }
};

// Where the row at `position` is, once the rows at k and `pivot` have changed places.
BATCHLA_INLINE constexpr int after_exchange(int position, int k, int pivot) {
  return position == pivot ? k : position == k ? pivot : position;
}

}  // namespace batchla
