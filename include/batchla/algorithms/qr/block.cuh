// A P = Q R by Householder's reflectors, and products and solves with the factors, for matrices of
// any size, with one to a block.
//
// It is unblocked: the block makes one reflector, and applies it to the trailing columns. With
// kColumnPivoting, each step first measures those columns anew, and takes the longest.
#pragma once

#include "batchla/algorithms/qr/householder.cuh"
#include "batchla/math/order.hpp"

namespace batchla::block {

template <class T, Spec S>
class Qr {
  using Real = RealOf<T>;
  static constexpr bool kPivoting = S.flags & kColumnPivoting;

 public:
  BATCHLA_INLINE Qr(gpu::Group<S> group, const Call& call)
      : call_(call), work_(group, call, blockIdx.x) {}

  // The block has room for `held` columns.
  BATCHLA_INLINE void run(int held) {
    if (S.routine == kRepairQr && !is_doubtful()) return;
    const int info = S.flags & kFactored ? adopt() : factor();
    if (threadIdx.x == 0 && blockIdx.y == 0) call_.report(blockIdx.x, info);
    good_ = info == 0;
    if constexpr (S.routine == kRepairQr) {
      return;  // It has worked in kX itself.
    } else if constexpr (S.routine == kQrFactor) {
      store(kX, [&](int i, int j) { return work_.columns[j][i]; });
    } else if constexpr (S.routine == kQrSolve || S.routine == kApplyQ) {
      const int width = held - 1, nrhs = call_.operands[kX].cols;
#pragma unroll 1
      for (int64 first = int64(blockIdx.y) * width; first < nrhs; first += gridDim.y * width) {
        transform(first, smaller<int64>(width, nrhs - first), width);
      }
    } else {
      if constexpr (S.flags & kFactored) {
        work_.columns.fetch(a_, m_, steps_);
      } else {
        store(kR, [&](int i, int j) { return i <= j ? work_.columns[j][i] : T(0); });
      }
      if constexpr (S.routine == kFormQ) form_q();
    }
  }

 private:
  template <class V = T>
  BATCHLA_INLINE Strided<V> at(int slot) const {
    return call_.matrix<V>(slot, blockIdx.x);
  }

  template <class Value>
  BATCHLA_INLINE void store(int slot, Value value) const {
    const Operand& x = call_.operands[slot];
    work_.columns.store(at(slot), x.rows, x.cols, good_, value);
  }

  BATCHLA_INLINE int factor() {
    work_.columns.fetch(a_, m_, n_);
    FiniteProbe<Real> probe;
    work_.columns.each(m_, n_, [&](int i, int j) { probe.show(work_.columns[j][i]); });
    if constexpr (kPivoting) work_.each_row(0, n_, [&](int j) { pivots_(j) = j; });
    if (!__syncthreads_and(probe.all_finite())) {
      work_.each_row(0, steps_, [&](int k) { tau_(k) = not_a_number<T>(); });
      return kNotFinite;
    }
#pragma unroll 1
    for (int k = 0; k < steps_; ++k) {
      const int longest = kPivoting ? work_.bring_longest_column_to(k, n_) : k;
      if (threadIdx.x == 0 && longest != k) swap_if(true, pivots_(k), pivots_(longest));
      const T tau = work_.make_reflector(k);
      if (threadIdx.x == 0) tau_(k) = tau;
      work_.reflect(work_.columns[k], conjugate(tau), k, k + 1, n_);
    }
    return 0;
  }

  BATCHLA_INLINE int adopt() {
    const int prior = call_.prior(blockIdx.x);
    if constexpr (S.routine != kQrSolve) return prior;
    int first = n_;
    work_.each_row(0, n_, [&](int k) {
      if (is_zero(a_(k, k))) first = smaller(first, k);
      if (kPivoting && !is_new_column(k, n_, pivots_)) first = kBadPivots;
    });
    first = work_.least(first);
    return first < 0 ? first : prior ? prior : first < n_ ? first + 1 : 0;
  }

  // In the reflectors' place, from the last to the first.
  BATCHLA_INLINE void form_q() {
    const int cols = call_.operands[kX].cols;
    work_.columns.each(m_, cols - steps_,
                       [&](int i, int j) { work_.columns[steps_ + j][i] = T(i == steps_ + j); });
#pragma unroll 1
    for (int k = good_ ? steps_ - 1 : -1; k >= 0; --k) {
      const T tau = tau_(k);
      work_.reflect(work_.columns[k], tau, k, k + 1, cols);
      work_.expand(k, tau);
    }
    store(kX, [&](int i, int j) { return work_.columns[j][i]; });
  }

  // Works on `count` right-hand sides. The factors' columns pass through the column `spare`.
  BATCHLA_INLINE void transform(int first, int count, int spare) {
    constexpr bool kAdjoint = applies_adjoint(S.routine, S.flags);
    T* const column = work_.columns[spare];
    work_.columns.fetch(at(kB).from(0, first), m_, count);
#pragma unroll 1
    for (int step = 0; step < steps_; ++step) {
      const int k = kAdjoint ? step : steps_ - 1 - step;
      const T tau = tau_(k);
      work_.each_row(k, m_, [&](int i) { column[i] = a_(i, k); });
      work_.reflect(column, conjugate_if(kAdjoint, tau), k, 0, count);
    }
    const Strided<T> x = at(kX).from(0, first);
    if constexpr (S.routine == kApplyQ) {
      work_.columns.store(x, m_, count, good_, [&](int i, int j) { return work_.columns[j][i]; });
    } else {
#pragma unroll 1
      for (int k = n_ - 1; k > 0; --k) {
        work_.each_row(0, k + 1, [&](int i) { column[i] = a_(i, k); });
        work_.eliminate_above(column, k, count);
      }
      // Copied, because the solution may be written over the factors.
      work_.each_row(0, n_, [&](int k) { column[k] = a_(k, k); });
      work_.columns.each(x, n_, count, [&](int i, int j) {
        const T y = pivot_divisor(column[i])(work_.columns[j][i]);
        x(kPivoting && good_ ? pivots_(i) : i, j) = good_ ? y : not_a_number<T>();
      });
    }
  }

  // Whether a vendor's factors, in kX, may come from a norm whose square left the dtype's range.
  BATCHLA_INLINE bool is_doubtful() const {
    constexpr Real kMin = sizeof(Real) == 4 ? 0x1p-50 : 0x1p-480, kMax = 1 / kMin;
    const Strided<T> factors = at(kX);
    bool doubtful = false;
    work_.each_row(0, steps_, [&](int k) {
      const Real size = magnitude(factors(k, k));
      if (size >= kMin && size <= kMax) return;
      doubtful |= size != 0 || !is_zero(tau_(k));
      for (int i = 0; i < m_ && !doubtful; ++i) doubtful = !is_zero(a_(i, k));
    });
    return __syncthreads_or(doubtful);
  }

  const Call& call_;
  Householder<T, S> work_;
  const int m_ = call_.operands[kA].rows, n_ = call_.operands[kA].cols, steps_ = smaller(m_, n_);
  const Strided<T> a_ = at(kA), tau_ = at(kTau);
  const Strided<int> pivots_ = at<int>(kPivots);
  bool good_;
};

}  // namespace batchla::block
