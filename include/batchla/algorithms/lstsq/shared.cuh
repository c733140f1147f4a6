// The shortest X that minimises |A X - B|, from the SVD of an A that many entries of the batch
// share. Each lane has one entry's B.
//
// With c = U^H b, the solution is V diag(1 / values) c, up to the rank. The residual is what U c
// leaves of b. B passes through a tile twice, `S.rows` rows at a time, and the lanes all read the
// same element of U together.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/simt/tile.cuh"

namespace batchla::lane {

template <class T, gpu::Spec S>
class SharedSolve {
  using Real = RealOf<T>;
  static constexpr int kSteps = S.cols;

 public:
  BATCHLA_INLINE SharedSolve(gpu::Group<S> group, const Call& call) : group_(group), call_(call) {}

  BATCHLA_INLINE void run() const {
    const int info = call_.prior(smaller(position_.index, call_.count - 1));
    const Strided<Real> values = position_.template at<Real>(kValues);
    const Real unit = binade(from_leading_bits<Real>(position_.template at<int>(kNormBits)())).unit;
    int rank = 0;
    each_step([&](int l) { rank += values(l) > Real(call_.cutoff) * values(0); });
    position_.report(info);
    position_.set_rank(info ? -1 : rank);
#pragma unroll 1
    for (int j = 0; j < call_.operands[kB].cols; ++j) {
      T c[kSteps] = {};
      each_band(j, [&](auto each_row) {
        T sums[kSteps] = {};
        each_row([&](const T* u, T b) {
          each_step([&](int l) { sums[l] = plus_inner(sums[l], u[l], b); });
        });
        each_step([&](int l) { c[l] = l < rank ? c[l] + sums[l] : T(0); });
      });
      Real residual = 0;
      each_band(j, [&](auto each_row) {
        Real sum = 0;
        each_row([&](const T* u, T b) {
          each_step([&](int l) { b = minus_product(b, u[l], c[l]); });
          sum = plus_square(sum, b);
        });
        residual += sum;
      });
      if (!position_.live) continue;
      position_.template at<Real>(kResiduals)(j) = info ? not_a_number<Real>() : residual;
      each_step([&](int l) { c[l] = l < rank ? quotient_at_scale(c[l], values(l), unit) : T(0); });
      const Strided<T> vh = position_.template at<T>(kC), x = position_.template at<T>(kX);
#pragma unroll 1
      for (int i = 0; i < call_.operands[kX].rows; ++i) {
        T sum = T(0);
        each_step([&](int l) { sum = plus_inner(sum, vh(l, i), c[l]); });
        x(i, j) = info ? not_a_number<T>() : sum;
      }
    }
  }

 private:
  template <class Visit>
  static BATCHLA_INLINE void each_step(Visit visit) {
    BATCHLA_UNROLL
    for (int l = 0; l < kSteps; ++l) visit(l);
  }

  // Calls `visit(each_row)` for each band of B's column j. That in turn calls its own argument with
  // a row of U, which is packed by rows, and with b's element.
  template <class Visit>
  BATCHLA_INLINE void each_band(int j, Visit visit) const {
    const gpu::Tile<T, S, S.rows, 1> b(group_, 0);
    const T* const u = &position_.template at<T>(kA)();
    const int m = call_.operands[kB].rows;
#pragma unroll 1
    for (int top = 0; top < m; top += S.rows) {
      group_.sync();
      b.fetch(call_, kB, j, top);
      group_.finish_copies();
      visit([&](auto visit_row) {
#pragma unroll 4
        for (int i = 0; i < smaller(S.rows, m - top); ++i)
          visit_row(u + int64(top + i) * kSteps, b(i));
      });
    }
  }

  const gpu::Group<S> group_;
  const Call& call_;
  const gpu::Position<S> position_{group_, call_};
};

}  // namespace batchla::lane
