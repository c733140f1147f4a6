// What the QR iterations on a real, scaled tridiagonal matrix share.
#pragma once

#include "batchla/math/root.hpp"
#include "batchla/math/scaling.hpp"

namespace batchla {

BATCHLA_INLINE constexpr int max_qr_steps(int n) { return 30 * n; }

// Whether two diagonal elements are joined by more than rounding errors.
template <class Real>
BATCHLA_INLINE auto are_coupled(Real above, Real between, Real below) {
  const Real beside = magnitude(above) + magnitude(below);
  return magnitude(between) >
         multiply_add(beside, Real(kRoundoff<Real>), Real(Scaling<Real>::kFloor));
}

// Of a 2 x 2 corner's eigenvalues, the one nearer to its last element.
template <class Real>
BATCHLA_INLINE Real wilkinson_shift(Real above, Real between, Real below) {
  const Real half = (above - below) * Real(0.5);
  const Real square = plus_square(Real(0), between);
  const Real radicand = plus_square(square, half);
  const Real across = multiply_add(radicand, reciprocal_root(radicand), magnitude(half));
  return below - sign_of(half) * square * reciprocal(across);
}

}  // namespace batchla
