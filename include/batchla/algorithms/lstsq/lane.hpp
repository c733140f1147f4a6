// The shortest X that minimises |R X - C|, for the R and C = Q^H B of a QR factorization. Singular
// values up to the cutoff count as zero. Each lane has one matrix.
#pragma once

#include "batchla/algorithms/jacobi/lane.hpp"
#include "batchla/algorithms/substitution/lane.hpp"
#include "batchla/math/condition.hpp"
#include "batchla/math/sum.hpp"

namespace batchla::lane {

// Back substitution gives the solution if R has full rank. Only where its inverse does not prove
// that are the rows of [R, Q^H b] rotated until those of R are orthogonal.
template <class T, class Order, class Nrhs>
class LeastSquares {
  using Real = RealOf<T>;
  using Index = IndexOf<T>;

 public:
  BATCHLA_INLINE LeastSquares(Order n, Nrhs k) : n_(n), r_(n, n), c_(k, n), x_(k, n), rest_(k) {}

  template <class Operands>
  BATCHLA_INLINE void run(const Operands& operands, const Call& call, int flags) {
    run(operands, call.operands[kB].rows, call.operands[kB].cols, call.cutoff, flags);
  }

  // C is `rows` x `nrhs`.
  template <class Operands>
  BATCHLA_INLINE void run(const Operands& operands, int rows, int nrhs, double cutoff, int flags) {
    load(operands, rows, nrhs);
    const NormScan<T> scan(r_);
    const auto proven = substitute_and_prove(scan.largest, cutoff);
    const auto wanted = flags & kSpectrum ? scan.finite : scan.finite && !proven;

    Index rank = int(n_), info = scan.info(wanted && !wanted);
    if (flags & kSpectrum || any(wanted)) {
      const Scaling<Real> scaling(scan.largest, n_);
      r_.each([&](T& x, int, int) { x = scaling.apply(x); });
      Matrix<Real, Order> lengths(n_);
      info = scan.info(orthogonalize(r_, c_, lengths, wanted));
      rank = truncate(lengths, scaling, cutoff, proven);
      const auto values = operands.reals(kValues);
      lengths.each([&](Real x, int j, int) {
        if (flags & kSpectrum) values.store(nan_if_failed(info, scaling.undo(x)), j);
      });
    }

    operands.report(info);
    operands.set_rank(select(is_zero(info), rank, Index(-1)));
    const auto solution = operands.values(kX);
    const auto residuals = operands.reals(kResiduals);
    x_.each([&](T x, int j, int i) {
      if (j < nrhs) solution.store(nan_if_failed(info, x), i, j);
    });
    rest_.each([&](Real x, int j, int) {
      if (j < nrhs) residuals.store(nan_if_failed(info, x), j);
    });
  }

 private:
  template <class Operands>
  BATCHLA_INLINE void load(const Operands& operands, int rows, int nrhs) {
    const auto r = operands.values(kA), c = operands.values(kB);
    r_.each([&](T& x, int j, int i) { x = i <= j ? r.template load<T>(i, j) : T(0); });
    c_.each([&](T& x, int j, int i) { x = j < nrhs ? c.template load<T>(i, j) : T(0); });
    rest_.each([&](Real& sum, int j, int) {
      const auto entry = [&](int i) { return c.template load<T>(i, j); };
      sum = sum_of_squares<Real>(n_, j < nrhs ? rows : 0, entry);
    });
  }

  BATCHLA_INLINE MaskOf<T> substitute_and_prove(Real largest, double cutoff) {
    Matrix<Divisor<T>, Order> diagonal(n_);
    diagonal.each([&](Divisor<T>& x, int i, int) { x = Divisor<T>(r_(i, i)); });
    Matrix<T, Order> y(n_);
    const auto solve = [&](int order) {
      substitute<false>(
          y, order, [&](int i, int j) { return r_(j, i); },
          [&](int i, T sum) { return diagonal(i)(sum); });
    };
    rest_.each([&](Real, int j, int) {
      y.each([&](T& x, int i, int) { x = c_(j, i); });
      solve(n_);
      y.each([&](T x, int i, int) { x_(j, i) = x; });
    });

    const Binade<Real> size = binade(largest);
    Real squares = 0, inverse_squares = 0;
    BATCHLA_UNROLL
    for (int j = 0; j < n_; ++j) {
      y.each([&](T& x, int i, int) { x = T(i == j ? size.unit : Real(0)); });
      solve(j + 1);
      y.each([&](T x, int i, int) {
        if (i > j) return;
        squares = plus_square(squares, r_(j, i) * size.scale);
        inverse_squares = plus_square(inverse_squares, x);
      });
    }
    invertible_ = is_zero(inverse_squares - inverse_squares);
    return proves_full_rank(squares, inverse_squares, n_, cutoff);
  }

  // Replaces the solutions that are not of full rank, and returns the rank.
  BATCHLA_INLINE Index truncate(Matrix<Real, Order>& lengths, const Scaling<Real>& scaling,
                                double cutoff, MaskOf<T> proven) {
    const Real least = lengths(0) * Real(cutoff);
    const auto settled = proven || (invertible_ && lengths(n_ - 1) > least);
    x_.each([&](T& x, int, int) { x = select(settled, x, T(0)); });
    Index rank = 0;
    lengths.each([&](Real length, int l, int) {
      const auto kept = proven || length > least;
      rank = rank + select(kept, Index(1), Index(0));
      rest_.each([&](Real& sum, int j, int) {
        sum = select(kept, sum, plus_square(sum, c_(j, l)));
        const T weight = -scaling.divide(c_(j, l), length);
        BATCHLA_UNROLL
        for (int i = 0; i < n_; ++i) {
          const T next = minus_product(x_(j, i), conjugate(r_(i, l)) * reciprocal(length), weight);
          x_(j, i) = select(kept && !settled, next, x_(j, i));
        }
      });
    });
    return rank;
  }

  Order n_;
  // All three are transposed, so that rows are rotated as columns.
  Matrix<T, Order, Order> r_;
  Matrix<T, Nrhs, Order> c_, x_;
  Matrix<Real, Nrhs> rest_;
  MaskOf<T> invertible_;
};

}  // namespace batchla::lane
