// Whole backward passes, with one matrix in each lane. They give what the formulas in
// batchla/_frameworks/torch/gradients.py do: the gradient of a lower triangle, in PyTorch's
// convention.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/math/matrix.hpp"

namespace batchla::lane {

template <class T, class Operands, class Order>
class Gradients {
  using Real = RealOf<T>;

 public:
  BATCHLA_INLINE Gradients(const Operands& operands, Order n)
      : operands_(operands), n_(n), result_(n, n), gradient_(n, n) {
    const auto result = operands.values(kA), gradient = operands.values(kB);
    result_.each([&](T& x, int i, int j) { x = result.template load<T>(i, j); });
    gradient_.each([&](T& x, int i, int j) {
      x = gradient.template load<T>(i, j);
      unused_ = unused_ && is_zero(x);
    });
  }

  BATCHLA_INLINE void run(int routine, double close) {
    routine == kCholeskyGradient ? undo_cholesky() : undo_eigh(close);
    const auto to = operands_.values(kX);
    // A failed matrix's results are NaN, which must not come through a gradient of zeros.
    gradient_.each(
        [&](T x, int i, int j) { to.store(j > i ? T(0) : select(unused_, T(0), x), i, j); });
  }

 private:
  // The factorization's steps, from last to first.
  BATCHLA_INLINE void undo_cholesky() {
    auto &l = result_, &g = gradient_;
    BATCHLA_UNROLL
    for (int k = n_ - 1; k >= 0; --k) {
      BATCHLA_UNROLL
      for (int i = k + 1; i < n_; ++i) {
        BATCHLA_UNROLL
        for (int j = k + 1; j <= i; ++j) {
          g(i, k) = minus_product(g(i, k), g(i, j), l(j, k));
          g(j, k) = minus_product(g(j, k), conjugate(g(i, j)), l(i, k));
        }
      }
      const Divisor<T> by_pivot(l(k, k));
      BATCHLA_UNROLL
      for (int i = k + 1; i < n_; ++i) {
        g(i, k) = by_pivot(g(i, k));
        g(k, k) = minus_product(g(k, k), conjugate(g(i, k)), l(i, k));
      }
      g(k, k) = real_part(by_pivot(g(k, k))) * Real(0.5);
    }
  }

  // Overwrites the gradient with A times it, where `entry(i, k)` is of A's conjugate.
  template <class Entry>
  BATCHLA_INLINE void multiply(Entry entry) {
    Matrix<T, Order> column(n_);
    BATCHLA_UNROLL
    for (int j = 0; j < n_; ++j) {
      column.each([&](T& x, int k, int) { x = gradient_(k, j); });
      BATCHLA_UNROLL
      for (int i = 0; i < n_; ++i) {
        T sum(0);
        column.each([&](T x, int k, int) { sum = plus_inner(sum, entry(i, k), x); });
        gradient_(i, j) = sum;
      }
    }
  }

  // Calls `visit(x, y, i, j)` on each element below the diagonal, and its mirror image.
  template <class Visit>
  BATCHLA_INLINE void each_pair(Visit visit) {
    gradient_.each([&](T& x, int i, int j) {
      if (j < i) visit(x, gradient_(j, i), i, j);
    });
  }

  // `_over` in gradients.py says which terms are left out.
  BATCHLA_INLINE void undo_eigh(double close) {
    const auto values = operands_.reals(kValues), of_values = operands_.reals(kValuesGradient);
    Matrix<Real, Order> w(n_);
    w.each([&](Real& x, int k, int) { x = values.template load<Real>(k, 0); });
    const Real doubtful_gap = maximum(magnitude(w(0)), magnitude(w(n_ - 1))) * Real(close);

    multiply([&](int i, int k) { return result_(k, i); });
    Matrix<Real, Order> noise(n_);
    noise.each([](Real& x, int, int) { x = 0; });
    gradient_.each([&](T x, int, int j) { noise(j) = maximum(noise(j), largest_part(x)); });
    const Real epsilon = 2 * kRoundoff<T>, error = epsilon * Real(sqrtf(n_));
    each_pair([&](T& x, T& y, int i, int j) {
      const T term = conjugate(y) - x;
      const Real gap = w(i) - w(j);
      const auto shown = gap > (magnitude(w(i)) + magnitude(w(j))) * epsilon;
      const auto sure = gap > doubtful_gap || largest_part(term) > (noise(i) + noise(j)) * error;
      x = select(shown && sure, quotient(term, gap), T(0));
      y = conjugate(x);
    });
    w.each([&](Real&, int k, int) {
      const Real of_value = of_values.template load<Real>(k, 0);
      unused_ = unused_ && is_zero(of_value);
      gradient_(k, k) = of_value + of_value;
    });

    // For a Hermitian M, V M V^H is V times the adjoint of V M.
    const auto of_vectors = [&](int i, int k) { return conjugate(result_(i, k)); };
    multiply(of_vectors);
    each_pair([](T& x, T& y, int, int) {
      const T below = x;
      x = y, y = below;
    });
    gradient_.each([](T& x, int, int) { x = conjugate(x); });
    multiply(of_vectors);
    w.each([&](Real&, int k, int) { gradient_(k, k) = real_part(gradient_(k, k)) * Real(0.5); });
  }

  const Operands& operands_;
  Order n_;
  Matrix<T, Order, Order> result_, gradient_;
  MaskOf<T> unused_ = is_zero(Real(0));
};

}  // namespace batchla::lane
