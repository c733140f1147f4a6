// A = L L^H for a Hermitian positive definite A, and solves with L or with any triangular matrix.
// Each lane has one matrix, which is given with zeros outside its triangle.
#pragma once

#include "batchla/algorithms/factorization/lane.hpp"
#include "batchla/algorithms/substitution/lane.hpp"
#include "batchla/math/root.hpp"

namespace batchla::lane {

template <class T, class Rows, class Cols>
class Cholesky : public Factors<T, Rows, Cols> {
  using Base = Factors<T, Rows, Cols>;
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  using Base::diagonal_;

 public:
  static constexpr int kFamily = kCholeskyFamily;

  using Base::a;
  using Base::Base;

  // Overwrites the lower triangle with its factor, and returns info.
  BATCHLA_INLINE Index factor(int) {
    const auto finite = all_finite(a);
    Index info = 0;
    BATCHLA_UNROLL
    for (int k = 0; k < a.rows; ++k) {
      const Real pivot = real_part(a(k, k));
      info = select(is_zero(info) && !(pivot > Real(0)), Index(k + 1), info);  // NaN fails too.
      const Root<Real> root(pivot);
      a(k, k) = root.value;
      diagonal_[k] = Divisor<T>(a(k, k));
      eliminate_below(k, root);
    }
    return select(finite, info, Index(kNotFinite));
  }

  BATCHLA_INLINE Index adopt(bool known, Index prior) { return this->adopt_diagonal(known, prior); }

  // Overwrites x with the solution.
  template <class Nrhs>
  BATCHLA_INLINE void solve(Matrix<T, Rows, Nrhs>& x, int flags) const {
    const auto entry = [&](int i, int j) { return a(i, j); };
    const auto divide = [&](int i, T y) { return flags & kUnitDiagonal ? y : diagonal_[i](y); };
    if (flags & kUpper) return substitute<false>(x, a.rows, entry, divide);
    substitute<true>(x, a.rows, entry, divide);
    if (!(flags & kHermitian)) return;
    // A system with the adjoint is the conjugate of one with the transpose.
    conjugate_all(x);
    substitute<false>(x, a.rows, [&](int i, int j) { return a(j, i); }, divide);
    conjugate_all(x);
  }

 private:
  BATCHLA_INLINE void eliminate_below(int k, const Root<Real>& root) {
    BATCHLA_UNROLL
    for (int i = k + 1; i < a.rows; ++i) {
      a(i, k) = root.divide(a(i, k));
      BATCHLA_UNROLL
      for (int j = k + 1; j <= i; ++j)
        a(i, j) = minus_product(a(i, j), a(i, k), conjugate(a(j, k)));
    }
  }
};

}  // namespace batchla::lane
