// LU with an estimate of the reciprocal condition number, with one matrix in each lane.
#pragma once

#include "batchla/algorithms/lu/lane.hpp"
#include "batchla/math/estimate.hpp"
#include "batchla/math/reflector.hpp"

namespace batchla::lane {

// Row exchanges do not change the inverse's norm, so the solves leave them out.
template <class T, class Rows, class Cols>
struct LuProbes : Alone, Matrix<T, Rows, Fixed<kProbes>> {
  const Lu<T, Rows, Cols>& lu;

  BATCHLA_INLINE explicit LuProbes(const Lu<T, Rows, Cols>& lu)
      : Matrix<T, Rows, Fixed<kProbes>>(lu.a.rows), lu(lu) {}

  template <bool Adjoint>
  BATCHLA_INLINE void solve() {
    lu.solve(*this, Adjoint ? kTranspose | kConjugate : 0, true);
  }
};

// Before the matrix is factored.
template <class T, class Rows, class Cols>
BATCHLA_INLINE RealOf<T> size_for_estimate(const Matrix<T, Rows, Cols>& a) {
  using Real = RealOf<T>;
  const Real weight = column_weight<Real>(a.rows);
  Real size = 0;
  BATCHLA_UNROLL
  for (int j = 0; j < a.cols; ++j) {
    Real sum = 0;
    BATCHLA_UNROLL
    for (int i = 0; i < a.rows; ++i) sum = sum + modulus(a(i, j) * weight);
    size = maximum(size, sum);
  }
  return size;
}

template <class T, class Rows, class Cols>
BATCHLA_INLINE RealOf<T> estimate_rcond(const Lu<T, Rows, Cols>& lu, RealOf<T> size,
                                        IndexOf<T> info) {
  LuProbes<T, Rows, Cols> probes(lu);
  Estimator<T> estimator(probes, size);
  estimator.run(probes);
  return estimator.rcond(lu.a.rows, info);
}

}  // namespace batchla::lane
