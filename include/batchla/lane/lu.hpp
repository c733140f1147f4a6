// LU with partial pivoting, with one matrix in each lane. Lanes differ by selects, never by
// branches, so the same source runs in GPU threads and in CPU vectors.
#pragma once

#include "../determinant.hpp"
#include "../divisor.hpp"
#include "triangular.hpp"

namespace batchla::lane {

template <class T, class Rows, class Cols>
class Lu {
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  static constexpr int kMaxSteps = smaller(Rows::kMax, Cols::kMax);

 public:
  Matrix<T, Rows, Cols> a;
  Index pivots[kMaxSteps];

  BATCHLA_INLINE explicit Lu(Rows rows = {}, Cols cols = {}) : a(rows, cols) {}

  BATCHLA_INLINE int steps() const { return smaller<int>(a.rows, a.cols); }

  // Overwrites `a` with its factors, sets `pivots`, and returns info.
  BATCHLA_INLINE Index factor(bool pivoting) {
    const auto finite = all_finite();
    BATCHLA_UNROLL
    for (int k = 0; k < steps(); ++k) {
      pivots[k] = pivoting ? largest_in_column(k) : Index(k);
      if (pivoting) swap_rows(a, k, pivots[k], k);
      diagonal_[k] = pivot_divisor(a(k, k));
      eliminate_below(k);
    }
    return select(finite, first_zero_pivot(), Index(kNotFinite));
  }

  // Takes `a` and `pivots` as factors, and returns info. `prior` is their own info, if known.
  BATCHLA_INLINE Index adopt(bool known, Index prior) {
    Index info = known ? prior : select(all_finite(), first_zero_pivot(), Index(kNotFinite));
    BATCHLA_UNROLL
    for (int k = 0; k < steps(); ++k) {
      const auto valid = pivots[k] > Index(-1) && Index(int(a.rows)) > pivots[k];
      info = select(valid, info, Index(kBadPivots));
      pivots[k] = select(valid, pivots[k], Index(k));
      diagonal_[k] = pivot_divisor(a(k, k));
    }
    return info;
  }

  // Overwrites x with the solution. Only stored pivots can point above their own row.
  BATCHLA_INLINE void solve(Matrix<T, Rows>& x, int flags) const {
    const auto unit = [](int, T y) { return y; };
    const auto divide = [&](int i, T y) { return diagonal_[i](y); };
    const auto swap = [&](int k) { swap_rows(x, k, pivots[k], flags & kFactored ? 0 : k); };
    if (flags & kConjugate) x.each([](T& y, int, int) { y = conjugate(y); });
    if (flags & kTranspose) {
      const auto entry = [&](int i, int j) { return a(j, i); };
      substitute<true>(x, entry, divide);
      substitute<false>(x, entry, unit);
      BATCHLA_UNROLL
      for (int k = steps() - 1; k >= 0; --k) swap(k);
    } else {
      const auto entry = [&](int i, int j) { return a(i, j); };
      BATCHLA_UNROLL
      for (int k = 0; k < steps(); ++k) swap(k);
      substitute<true>(x, entry, unit);
      substitute<false>(x, entry, divide);
    }
    if (flags & kConjugate) x.each([](T& y, int, int) { y = conjugate(y); });
  }

  BATCHLA_INLINE Determinant<T> determinant() const {
    Determinant<T> det;
    BATCHLA_UNROLL
    for (int k = 0; k < steps(); ++k) det.multiply_by_pivot(a(k, k), !(pivots[k] == Index(k)));
    return det;
  }

 private:
  BATCHLA_INLINE auto all_finite() {
    FiniteProbe<Real> probe;
    a.each([&](T x, int, int) { probe.show(x); });
    return probe.all_finite();
  }

  // The first of the largest, as in LAPACK.
  BATCHLA_INLINE Index largest_in_column(int k) const {
    Index row = k;
    Real largest = magnitude(a(k, k));
    BATCHLA_UNROLL
    for (int i = k + 1; i < a.rows; ++i) {
      const Real size = magnitude(a(i, k));
      row = select(size > largest, Index(i), row);
      largest = select(size > largest, size, largest);
    }
    return row;
  }

  BATCHLA_INLINE void eliminate_below(int k) {
    BATCHLA_UNROLL
    for (int i = k + 1; i < a.rows; ++i) {
      const T multiplier = a(i, k) = diagonal_[k].finite(a(i, k));
      BATCHLA_UNROLL
      for (int j = k + 1; j < a.cols; ++j) a(i, j) = minus_product(a(i, j), multiplier, a(k, j));
    }
  }

  BATCHLA_INLINE Index first_zero_pivot() const {
    Index info = 0;
    BATCHLA_UNROLL
    for (int k = steps() - 1; k >= 0; --k) info = select(is_zero(a(k, k)), Index(k + 1), info);
    return info;
  }

  Divisor<T> diagonal_[kMaxSteps];
};

}  // namespace batchla::lane
