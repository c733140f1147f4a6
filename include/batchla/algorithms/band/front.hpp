// Solves a banded system by elimination with partial pivoting, with a system in each lane.
//
// The *front* is the rows that are not yet pivots, of which there are as many as diagonals below
// the main one. A step takes the matrix's next row in, and gives a row of U out. It starts as rows
// of the identity, for columns before the first, so row i's step eliminates column i - lower.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/math/matrix.hpp"

namespace batchla::band {

// `width` counts the diagonals beside the main one. A row has its elements and then B's.
template <class T, class Lower, class Width>
class Front {
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  static constexpr int kLength = Width::kMax + 2;

 public:
  BATCHLA_INLINE Front(Lower lower, Width width) : lower_(lower), width_(width) {
    each_held([&](T& x, int i, int j) { x = T(i == j); });
    each<0>(width_ + 1, [&](int j) { known_[j] = T(0); });
  }

  // Calls `visit(element, i, j)` on all that a later step depends on. B's is at j = `width`.
  template <class Visit>
  BATCHLA_INLINE void each_held(Visit visit) {
    each<0>(lower_, [&](int i) {
      each<0>(width_ + 1, [&](int j) { visit(rows_[i][j + (j == width_)], i, j); });
    });
  }

  // `row(j)` is the matrix's row i. With `Keeps`, it becomes a row of U.
  template <bool Keeps = true, class Row>
  BATCHLA_INLINE void eliminate(int i, Row row) {
    each<0>(lower_, [&](int r) { rows_[r][width_] = T(0); });
    each<0>(width_ + 2, [&](int j) { rows_[lower_][j] = row(j); });
    each<0>(width_ + 1, [&](int j) { probe_.show(rows_[lower_][j]); });
    T pivot[kLength];
    each<0>(width_ + 2, [&](int j) { pivot[j] = rows_[0][j]; });
    each<1>(lower_ + 1, [&](int r) {
      const auto wins = magnitude(rows_[r][0]) > magnitude(pivot[0]);
      each<0>(width_ + 2, [&](int j) { swap_if(wins, pivot[j], rows_[r][j]); });
    });
    zero_pivot_ =
        select(is_zero(pivot[0]) && is_zero(zero_pivot_), Index(i - lower_ + 1), zero_pivot_);
    const Divisor<T> divisor = pivot_divisor(pivot[0]);
    each<1>(lower_ + 1, [&](int r) {
      // Not fused, so that proportional rows cancel to zero. See lu/lane.hpp.
      const T multiplier = divisor.finite(rows_[r][0]);
      each<1>(width_ + 2, [&](int j) {
        rows_[r - 1][j - (j <= width_)] = rows_[r][j] - multiplier * pivot[j];
      });
    });
    if constexpr (Keeps) each<0>(width_ + 2, [&](int j) { row(j) = pivot[j]; });
  }

  // After the last of n rows, solves for what is left in the front, and returns info.
  BATCHLA_INLINE Index finish(int n) {
    T last[Lower::kMax + 1][kLength];
    const auto row = [&](int r) { return [&last, r](int j) -> T& { return last[r][j]; }; };
    each<0>(lower_, [&](int r) {
      each<0>(width_ + 2, [&](int j) { last[r][j] = T(0); });
      eliminate(n + r, row(r));
    });
    const Index info = select(probe_.all_finite(), zero_pivot_, Index(kNotFinite));
    good_ = is_zero(info);
    each<0>(lower_, [&](int r) { substitute(row(lower_ - 1 - r)); });
    return info;
  }

  // Takes the rows of U from the last. For the one from row i's step, it returns X's element i.
  template <class Row>
  BATCHLA_INLINE T substitute(Row row) {
    T sum = row(width_ + 1);
    each<0>(width_, [&](int back) {
      const int j = width_ - back;
      known_[j] = known_[j - 1], sum = minus_product(sum, T(row(j)), known_[j]);
    });
    // A complex quotient is slow, and its estimate's reciprocal waits for no earlier row.
    const Divisor<T> pivot = pivot_divisor(T(row(0)));
    known_[0] = Traits<T>::kComplex ? pivot.estimate(sum) : pivot(sum);
    return select(good_, known_[lower_], not_a_number<T>());
  }

 private:
  template <int First, class Visit>
  static BATCHLA_INLINE void each(int end, Visit visit) {
    BATCHLA_UNROLL
    for (int i = First; i < end; ++i) visit(i);
  }

  const Lower lower_;
  const Width width_;
  T rows_[Lower::kMax + 1][kLength], known_[Width::kMax + 1];
  FiniteProbe<Real> probe_;
  Index zero_pivot_ = 0;
  MaskOf<T> good_;
};

}  // namespace batchla::band
