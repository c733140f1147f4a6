// A band of any width, by elimination with partial pivoting, with a block to a system.
//
// Scratch memory holds each row from its first diagonal on, with room for what exchanges bring in.
// The right-hand sides are worked on where X will be.
#pragma once

#include "batchla/algorithms/band/lines.hpp"
#include "batchla/simt/members.cuh"

namespace batchla::band {

template <class T, gpu::Spec S>
class Wide {
  using Real = RealOf<T>;

 public:
  BATCHLA_INLINE Wide(gpu::Group<S> group, const Call& call) : team_(group, 0), system_(call) {}

  BATCHLA_INLINE void run() {
    int info = load() ? 0 : kNotFinite;
    for (int k = 0; k < n_ && info == 0; ++k) info = eliminate(k) ? 0 : k + 1;
    for (int k = n_ - 1; k >= 0 && info == 0; --k) {
      const int rows = smaller(k, width_);
      const Divisor<T> pivot = pivot_divisor(a(k, k));
      each(rows, sides_, [&](int i, int j) {
        x_(k - 1 - i, j) = minus_product(x_(k - 1 - i, j), a(k - 1 - i, k), pivot(x_(k, j)));
      });
      team_.sync();
    }
    each(n_, sides_, [&](int i, int j) {
      x_(i, j) = info ? not_a_number<T>() : pivot_divisor(a(i, i))(x_(i, j));
    });
    if (team_.member() == 0) system_.call.report(blockIdx.x, info);
  }

 private:
  BATCHLA_INLINE T& a(int i, int j) const { return rows_(i, j - i + lower_); }

  template <class Visit>
  BATCHLA_INLINE void each(int rows, int cols, Visit visit) const {
    const unsigned count = unsigned(rows) * cols;
#pragma unroll 1
    for (unsigned e = team_.member(); e < count; e += S.splits) visit(e / cols, e % cols);
  }

  // Returns whether the matrix is finite.
  BATCHLA_INLINE bool load() {
    FiniteProbe<Real> probe;
    for (int j = 0; j <= lower_ + width_; ++j) {
      const Line line = system_.diagonal(smaller(j, width_) - lower_);
      const char* const start = system_.start(line, int64(blockIdx.x) * system_.sides);
      deal(team_, 0, n_, [&](int i) {
        const bool exists = j <= width_ && line.has(i);
        probe.show(rows_(i, j) =
                       exists ? *reinterpret_cast<const T*>(start + i * line.stride) : T(0));
      });
    }
    const Strided<T> b = system_.call.template matrix<T>(kB, blockIdx.x);
    each(n_, sides_, [&](int i, int j) { x_(i, j) = b(i, j); });
    team_.sync();
    return team_.largest(int(!probe.all_finite())) == 0;
  }

  // Returns false for a zero pivot. Column k's elements below it are left as they are.
  BATCHLA_INLINE bool eliminate(int k) {
    const int rows = smaller(lower_, n_ - 1 - k), cols = smaller(width_, n_ - 1 - k);
    Real most = 0;
    deal(team_, 0, rows + 1, [&](int i) { most = maximum(most, magnitude(a(k + i, k))); });
    most = team_.largest(most);
    const int from_end = last_where<int>(
        team_, 0, rows + 1, [&](int back) { return !(most > magnitude(a(k + rows - back, k))); });
    const auto element = [&](int i, int j) -> T& {
      return j <= cols ? a(k + i, k + j) : x_(k + i, j - cols - 1);
    };
    team_.sync();
    deal(team_, 0, from_end < rows ? cols + 1 + sides_ : 0,
         [&](int j) { swap_if(true, element(0, j), element(rows - from_end, j)); });
    team_.sync();
    if (is_zero(a(k, k))) return false;
    const Divisor<T> pivot = pivot_divisor(a(k, k));
    each(rows, cols + sides_, [&](int i, int j) {
      T& x = element(i + 1, j + 1);
      x = x - pivot.finite(element(i + 1, 0)) * element(0, j + 1);
    });
    team_.sync();
    return true;
  }

  gpu::Members<S> team_;
  const System system_;
  const int n_ = system_.n, lower_ = system_.below, width_ = lower_ + system_.above;
  const int sides_ = system_.call.operands[kX].cols;
  const Strided<T> rows_ = system_.call.template matrix<T>(kWork, blockIdx.x);
  const Strided<T> x_ = system_.call.template matrix<T>(kX, blockIdx.x);
};

}  // namespace batchla::band
