// P A = L U by right-looking elimination with partial pivoting, and the solves and determinant that
// follow from it. Each lane has one matrix, of any shape and rank.
#pragma once

#include "batchla/algorithms/factorization/lane.hpp"
#include "batchla/algorithms/substitution/lane.hpp"
#include "batchla/math/determinant.hpp"

namespace batchla::lane {

template <class T, class Rows, class Cols>
class Lu : public Factors<T, Rows, Cols> {
  using Base = Factors<T, Rows, Cols>;
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  using Base::diagonal_;

 public:
  static constexpr int kFamily = kLuFamily;

  using Base::a;
  using Base::Base;
  using Base::steps;

  Index pivots[Base::kMaxSteps];

  // Overwrites `a` with its factors, sets `pivots`, and returns info.
  BATCHLA_INLINE Index factor(int flags) {
    const bool pivoting = !(flags & kNoPivoting);
    const auto finite = all_finite(a);
    BATCHLA_UNROLL
    for (int k = 0; k < steps(); ++k) {
      pivots[k] = pivoting ? largest_in_column(k) : Index(k);
      if (pivoting) swap_rows(a, k, pivots[k], k);
      diagonal_[k] = pivot_divisor(a(k, k));
      if (larger<int>(a.rows, a.cols) <= kLargestUnfused) {
        eliminate_below(k, [](T z, T x, T y) { return z - x * y; });
      } else {
        eliminate_below(k, [](T z, T x, T y) { return minus_product(z, x, y); });
      }
    }
    return select(finite, this->first_zero_pivot(), Index(kNotFinite));
  }

  // Takes `a` and `pivots` as factors, and returns info. `prior` is their own info, if known.
  BATCHLA_INLINE Index adopt(bool known, Index prior) {
    Index info = this->adopt_diagonal(known, prior);
    BATCHLA_UNROLL
    for (int k = 0; k < steps(); ++k) {
      const auto valid = is_within(pivots[k], a.rows);
      info = select(valid, info, Index(kBadPivots));
      pivots[k] = select(valid, pivots[k], Index(k));
    }
    return info;
  }

  // Overwrites x with the solution. Only stored pivots can point above their own row. With
  // `exchanged`, P is left out.
  template <class Nrhs>
  BATCHLA_INLINE void solve(Matrix<T, Rows, Nrhs>& x, int flags, bool exchanged = false) const {
    const auto unit = [](int, T y) { return y; };
    const auto divide = [&](int i, T y) { return diagonal_[i](y); };
    const auto swap = [&](int k) { swap_rows(x, k, pivots[k], flags & kFactored ? 0 : k); };
    if (flags & kConjugate) conjugate_all(x);
    if (flags & kTranspose) {
      const auto entry = [&](int i, int j) { return a(j, i); };
      substitute<true>(x, a.rows, entry, divide);
      substitute<false>(x, a.rows, entry, unit);
      BATCHLA_UNROLL
      for (int k = steps() - 1; k >= 0; --k) {
        if (!exchanged) swap(k);
      }
    } else {
      const auto entry = [&](int i, int j) { return a(i, j); };
      BATCHLA_UNROLL
      for (int k = 0; k < steps(); ++k) {
        if (!exchanged) swap(k);
      }
      substitute<true>(x, a.rows, entry, unit);
      substitute<false>(x, a.rows, entry, divide);
    }
    if (flags & kConjugate) conjugate_all(x);
  }

  BATCHLA_INLINE Determinant<T> determinant() const {
    Determinant<T> det;
    BATCHLA_UNROLL
    for (int k = 0; k < steps(); ++k) det.multiply_by_pivot(a(k, k), !(pivots[k] == Index(k)));
    return det;
  }

 private:
  // A fused multiply-add keeps a multiplier's rounding error, so that proportional rows seldom
  // cancel to zero. A rounded product usually does, and at these sizes it costs no time.
  static constexpr int kLargestUnfused = 4;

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

  template <class Update>
  BATCHLA_INLINE void eliminate_below(int k, Update update) {
    BATCHLA_UNROLL
    for (int i = k + 1; i < a.rows; ++i) {
      const T multiplier = a(i, k) = diagonal_[k].finite(a(i, k));
      BATCHLA_UNROLL
      for (int j = k + 1; j < a.cols; ++j) a(i, j) = update(a(i, j), multiplier, a(k, j));
    }
  }
};

}  // namespace batchla::lane
