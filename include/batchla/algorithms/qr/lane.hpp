// A P = Q R by Householder's reflectors, with LAPACK's signs and packed form, and products and
// solves with the factors. Each lane has one matrix, of any shape and rank.
#pragma once

#include "batchla/algorithms/factorization/lane.hpp"
#include "batchla/algorithms/substitution/lane.hpp"
#include "batchla/math/reflector.hpp"

namespace batchla::lane {

template <class T, class Rows, class Cols>
class Qr : public Factors<T, Rows, Cols> {
  using Base = Factors<T, Rows, Cols>;
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  using Column = Matrix<T, Rows>;

 public:
  static constexpr int kFamily = kQrFamily;

  using Base::a;
  using Base::Base;
  using Base::steps;

  T tau[Base::kMaxSteps];
  Index pivots[Cols::kMax];

  // Overwrites `a` with its packed factors, sets `tau` and `pivots`, and returns info.
  BATCHLA_INLINE Index factor(int flags) {
    const auto finite = all_finite(a);
    BATCHLA_UNROLL
    for (int j = 0; j < a.cols; ++j) pivots[j] = Index(j);
    BATCHLA_UNROLL
    for (int k = 0; k < steps(); ++k) {
      if (flags & kColumnPivoting) bring_longest_column_to(k);
      const Reflector<T> h = reflector(k, k);
      a(k, k) = h.head;
      tau[k] = h.tau;
      each_row_below(k, [&](int i) { a(i, k) = h.tail(a(i, k)); });
      reflect_columns(k, conjugate(h.tau), a, k + 1);
    }
    return select(finite, Index(0), Index(kNotFinite));
  }

  // Takes the members as factors whose own info is `prior`, and returns the routine's info.
  BATCHLA_INLINE Index adopt(int routine, int flags, Index prior) {
    if (routine != kQrSolve) return prior;
    Index info = this->adopt_diagonal(true, prior);
    BATCHLA_UNROLL
    for (int j = 0; j < a.cols; ++j) {
      if (flags & kColumnPivoting) {
        info = select(is_within(pivots[j], a.cols), info, Index(kBadPivots));
        BATCHLA_UNROLL
        for (int k = 0; k < j; ++k) info = select(pivots[k] == pivots[j], Index(kBadPivots), info);
      }
    }
    return info;
  }

  // Applies I - scale v v^H, with the k-th reflector's v, to x's columns from `first` on. In a
  // CPU's loop, one column's sum would wait on itself.
  template <class AnyMatrix>
  BATCHLA_INLINE void reflect_columns(int k, T scale, AnyMatrix& x, int first) const {
    if constexpr (Rows::kMax > 4 && !kOnDevice) {
      for (; first + 4 <= x.cols; first += 4) reflect<4>(k, scale, x, first);
      if (first + 2 <= x.cols) reflect<2>(k, scale, x, first), first += 2;
    }
    BATCHLA_UNROLL
    for (int j = first; j < x.cols; ++j) reflect<1>(k, scale, x, j);
  }

  // Makes all of x the first columns of Q.
  template <class AnyMatrix>
  BATCHLA_INLINE void form_q(AnyMatrix& x) const {
    x.each([](T& y, int i, int j) { y = T(Real(i == j)); });
    for (int k = steps() - 1; k >= 0; --k) reflect_columns(k, tau[k], x, k);
  }

  // Overwrites x, the j-th column of the right-hand sides or of the identity, with its result.
  BATCHLA_INLINE void transform(Column& x, int j, int routine, int flags) const {
    if (applies_adjoint(routine, flags)) {
      BATCHLA_UNROLL
      for (int k = 0; k < steps(); ++k) reflect<1>(k, conjugate(tau[k]), x, 0);
    } else {
      BATCHLA_UNROLL
      for (int k = steps() - 1; k >= 0; --k) {
        if (routine != kFormQ || k <= j) reflect<1>(k, tau[k], x, 0);
      }
    }
    if (routine != kQrSolve) return;
    substitute<false>(
        x, steps(), [&](int i, int k) { return a(i, k); },
        [&](int i, T y) { return this->diagonal_[i](y); });
    if (flags & kColumnPivoting) restore_order(x);
  }

 private:
  template <class Visit>
  BATCHLA_INLINE void each_row_below(int k, Visit visit) const {
    BATCHLA_UNROLL
    for (int i = k + 1; i < a.rows; ++i) visit(i);
  }

  // Of column j, from row k down.
  BATCHLA_INLINE Reflector<T> reflector(int k, int j) const {
    return {a(k, j), EachInColumn<Matrix<T, Rows, Cols>>{a, k + 1, j}, Alone()};
  }

  template <int Count, class AnyMatrix>
  BATCHLA_INLINE void reflect(int k, T scale, AnyMatrix& x, int first) const {
    Matrix<T, Fixed<Count>> sums;
    sums.each([&](T& sum, int c, int) { sum = x(k, first + c); });
    each_row_below(k, [&](int i) {
      sums.each([&](T& sum, int c, int) { sum = plus_inner(sum, a(i, k), x(i, first + c)); });
    });
    sums.each(
        [&](T& sum, int c, int) { sum = sum * scale, x(k, first + c) = x(k, first + c) - sum; });
    each_row_below(k, [&](int i) {
      const T v = a(i, k);
      sums.each(
          [&](T sum, int c, int) { x(i, first + c) = minus_product(x(i, first + c), v, sum); });
    });
  }

  BATCHLA_INLINE void bring_longest_column_to(int k) {
    Index longest = k;
    Real length = magnitude(reflector(k, k).head);
    BATCHLA_UNROLL
    for (int j = k + 1; j < a.cols; ++j) {
      const Real other = magnitude(reflector(k, j).head);
      longest = select(other > length, Index(j), longest);
      length = select(other > length, other, length);
    }
    BATCHLA_UNROLL
    for (int j = k + 1; j < a.cols; ++j) {
      const auto chosen = longest == Index(j);
      swap_if(chosen, pivots[k], pivots[j]);
      each_row_below(-1, [&](int i) { swap_if(chosen, a(i, k), a(i, j)); });
    }
  }

  BATCHLA_INLINE void restore_order(Column& x) const {
    const Column pivoted = x;
    BATCHLA_UNROLL
    for (int i = 0; i < steps(); ++i) {
      BATCHLA_UNROLL
      for (int k = 0; k < steps(); ++k) x(i) = select(pivots[k] == Index(i), pivoted(k), x(i));
    }
  }
};

}  // namespace batchla::lane
