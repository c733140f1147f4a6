// Simple loops over a batch of any size, written once for the host and the GPU. They convert
// operands, stage them for the vendors' routines, and read results off stored factors.
#pragma once

#include "convert.hpp"
#include "determinant.hpp"
#include "triangle.hpp"

namespace batchla {

enum Pass {
  kConvert,       // kX = kA, in kX's dtype.
  kScan,          // kInfo = kNotFinite where kA is not finite.
  kStage,         // kX = kA; the identity where kPrior is a failure or kA is not given.
  kUnstage,       // kX = kA; NaN where kPrior is a failure that the routine does not survive.
  kPivotsIn,      // kX = kPivots + 1; kInfo = kBadPivots where one is out of range.
  kPivotsOut,     // kX = kPivots - 1; no exchanges with kNoPivoting.
  kKeepOrder,     // kX = 0, 1, 2 and so on.
  kRestoreOrder,  // As kUnstage, but row i goes to the row that kPivots names, counted from 1.
  kDiagnose,      // Where kInfo is 0, it becomes kPrior, or else the staged kA's first zero pivot.
  kReport,        // kInfo = kPrior, or 0 if that is not given.
  kPoint,         // kX = the address of kA.
  kMultiplyPivots,  // kDet, kSlogdet or kLogdet from factors.
  kSplitFactors,    // kUnpack.
  kRefactor         // Only on a GPU: see gpu/refactor.cuh.
};

// The indices that one thread takes. On the host, one thread takes all.
struct Share {
  int64 first = 0, step = 1;
};

// One matrix's part of a pass. The passes that give one value for a matrix have a single thread
// for it.
template <class T>
class MatrixPass {
 public:
  BATCHLA_INLINE MatrixPass(const Call& call, int64 index, Share rows, Share cols)
      : call_(call), index_(index), rows_(rows), cols_(cols) {}

  BATCHLA_INLINE void run(int pass) const {
    switch (pass) {
      case kConvert: return convert();
      case kScan: return scan();
      case kStage: return stage();
      case kUnstage: return unstage();
      case kPivotsIn: return pivots_in();
      case kPivotsOut: return pivots_out();
      case kKeepOrder: return fill<int>(kX, [](int64 k, int64) { return int(k); });
      case kRestoreOrder: return restore_order();
      case kDiagnose: return diagnose();
      case kReport: return call_.report(index_, call_.prior(index_));
      case kPoint: at<char*>(kX)() = at<char>(kA).data; return;
      case kMultiplyPivots: return multiply_pivots();
      case kSplitFactors: return split_factors();
    }
  }

 private:
  template <class S = T>
  BATCHLA_INLINE Strided<S> at(int slot) const {
    return call_.matrix<S>(slot, index_);
  }

  template <class Visit>
  BATCHLA_INLINE void each(int slot, Visit visit) const {
    const int rows = call_.operands[slot].rows, cols = call_.operands[slot].cols;
    for (int64 i = rows_.first; i < rows; i += rows_.step) {
      for (int64 j = cols_.first; j < cols; j += cols_.step) visit(i, j);
    }
  }

  template <class S = T, class Value>
  BATCHLA_INLINE void fill(int slot, Value value) const {
    const Strided<S> x = at<S>(slot);
    each(slot, [&](int64 i, int64 j) { x(i, j) = value(i, j); });
  }

  // Reads kA, as far as the call's flags say that it is read.
  BATCHLA_INLINE auto entries() const {
    return [a = at(kA), flags = call_.flags](int64 i, int64 j) {
      return entry_of<T>(flags, i, j, [&] { return a(i, j); });
    };
  }

  BATCHLA_INLINE int steps() const {
    return smaller(call_.operands[kA].rows, call_.operands[kA].cols);
  }

  BATCHLA_INLINE void convert() const {
    const auto a = at<char>(kA);
    const int dtype = call_.operands[kA].dtype, quirks = call_.operands[kA].quirks;
    if (call_.operands[kX].dtype == kInt32) {
      fill<int>(kX, [&](int64 i, int64 j) { return read_index(&a(i, j), dtype, quirks); });
    } else {
      fill(kX, [&](int64 i, int64 j) { return read_value<T>(&a(i, j), dtype, quirks); });
    }
  }

  BATCHLA_INLINE void scan() const {
    const auto a = entries();
    bool finite = true;
    each(kA, [&](int64 i, int64 j) {
      FiniteProbe<RealOf<T>> probe;
      probe.show(a(i, j));
      finite &= probe.all_finite();
    });
    if (!finite) at<int>(kInfo)() = kNotFinite;
  }

  BATCHLA_INLINE void stage() const {
    if (call_.has(kA) && call_.prior(index_) == 0) return fill(kX, entries());
    fill(kX, [](int64 i, int64 j) { return T(i == j); });
  }

  BATCHLA_INLINE void unstage() const {
    const int info = call_.prior(index_);
    if (info == 0 || (info > 0 && survives_zero_pivot(call_.routine, call_.flags))) {
      return fill(kX, entries());
    }
    fill(kX, [](int64, int64) { return not_a_number<T>(); });
  }

  BATCHLA_INLINE void pivots_in() const {
    const auto pivots = at<int>(kPivots);
    fill<int>(kX, [&](int64 k, int64) {
      const bool valid = pivots(k) >= 0 && pivots(k) < call_.operands[kA].cols;
      if (!valid) at<int>(kInfo)() = kBadPivots;
      return (valid ? pivots(k) : int(k)) + 1;
    });
  }

  BATCHLA_INLINE void pivots_out() const {
    const auto pivots = at<int>(kPivots);
    const bool pivoted = !(call_.flags & kNoPivoting);
    fill<int>(kX, [&](int64 k, int64) { return pivoted ? pivots(k) - 1 : int(k); });
  }

  BATCHLA_INLINE void restore_order() const {
    const auto a = at(kA), x = at(kX);
    const auto pivots = at<int>(kPivots);
    if (call_.prior(index_) != 0) return unstage();
    each(kX, [&](int64 i, int64 j) { x(pivots(i) - 1, j) = a(i, j); });
  }

  BATCHLA_INLINE void diagnose() const {
    const auto a = at(kA);
    int first = 0;
    FiniteProbe<RealOf<T>> probe;
    for (int k = steps() - 1; k >= 0; --k) {
      first = is_zero(a(k, k)) ? k + 1 : first;
      probe.show(a(k, k));
    }
    if (!probe.all_finite()) {
      for (int k = 0; k < steps(); ++k) a(k, k) = nan_if_infinite(a(k, k));
    }
    int& info = at<int>(kInfo)();
    if (info == 0) info = call_.prior(index_) ? call_.prior(index_) : first;
  }

  BATCHLA_INLINE void multiply_pivots() const {
    const auto a = at(kA);
    Determinant<T> det;
    if (call_.flags & kPositive) {
      for (int k = 0; k < 2 * steps(); ++k) det.multiply_by_pivot(a(k / 2, k / 2), false);
    } else {
      const auto pivots = at<int>(kPivots);
      for (int k = 0; k < steps(); ++k) det.multiply_by_pivot(a(k, k), pivots(k) != k);
    }
    store_determinant(call_, call_.routine, index_, det, call_.prior(index_));
  }

  BATCHLA_INLINE void split_factors() const {
    const auto a = at(kA), p = at(kX), l = at(kY), u = at(kZ);
    const auto pivots = at<int>(kPivots);
    const bool failed = call_.prior(index_) < 0;
    each(kA, [&](int64 i, int64 j) {
      const T value = a(i, j);  // Read once, because L or U may be written over it.
      if (j < steps()) l(i, j) = failed ? not_a_number<T>() : i > j ? value : T(i == j);
      if (i < steps()) u(i, j) = failed ? not_a_number<T>() : i > j ? T(0) : value;
    });
    const int m = call_.operands[kA].rows;
    for (int64 i = rows_.first; i < m; i += rows_.step) {
      int position = i;
      for (int k = 0; k < steps(); ++k) position = after_exchange(position, k, pivots(k));
      for (int64 j = cols_.first; j < m; j += cols_.step) p(i, j) = T(j == position);
    }
  }

  const Call& call_;
  int64 index_;
  Share rows_, cols_;
};

template <class T>
BATCHLA_INLINE void run_pass(const Call& call, int pass, Share matrices = {}, Share rows = {},
                             Share cols = {}) {
  for (int64 index = matrices.first; index < call.count; index += matrices.step) {
    MatrixPass<T>(call, index, rows, cols).run(pass);
  }
}

}  // namespace batchla
