// Jacobi's rotations.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/math/root.hpp"
#include "batchla/math/scaling.hpp"

namespace batchla {

// Most matrices take under a dozen sweeps. Graded ones can take more, the larger they are.
BATCHLA_INLINE constexpr int max_sweeps(int n) { return 60 + n; }

// The smaller rotation that makes the Hermitian matrix [alpha, gamma; conj(gamma), beta] diagonal.
// It is the identity unless `allowed` holds and gamma is above `tolerance`, relative to the
// diagonal.
template <class T>
class Rotation {
  using Real = RealOf<T>;
  using Mask = MaskOf<T>;

 public:
  Mask rotates;
  // If no rotation of a sweep is significant, what the sweep leaves is of the second order in the
  // root of the roundoff, and no further sweep is needed.
  Mask significant;
  // What alpha loses and beta gains.
  Real shift;

  Rotation() = default;
  BATCHLA_INLINE Rotation(Real alpha, Real beta, T gamma, Real tolerance, Mask allowed) {
    const Real square = plus_square(Real(0), gamma), product = magnitude(alpha * beta);
    rotates = allowed && square > tolerance * tolerance * product;

    const Real half = (beta - alpha) * Real(0.5);
    const Real radicand = select(rotates, plus_square(square, half), Real(1));
    const Real across = plus_root(magnitude(half), radicand);
    const Real norm = plus_square(square, across), inverse = reciprocal_root(norm);
    const T up = select(rotates, gamma * sign_of(half), T(0));
    sine_ = up * inverse;
    shear_ = conjugate(up) * reciprocal(multiply_add(norm, inverse, across));
    shift = select(rotates, square * sign_of(half) * reciprocal(across), Real(0));

    const Real small = Real(kRoundoff<T> / 4);
    significant = rotates && (square > small * product || square > small * norm);
  }

  // Makes two scaled vectors orthogonal, given their squared lengths and their inner product. The
  // tolerance is above the rounding error of that product, or rotations would never stop.
  static BATCHLA_INLINE Rotation of_vectors(Real xx, Real yy, T xy, int length, Mask allowed) {
    const Real floor = Scaling<Real>::kFloor * Scaling<Real>::kFloor;
    const Real tolerance = kRoundoff<T> * (4 + length / 16);
    return {xx, yy, xy, tolerance, allowed && xx > floor && yy > floor};
  }

  // As three shears. That saves a product, and a small rotation changes no length by its rounding.
  BATCHLA_INLINE void apply(T& x, T& y) const {
    x = minus_product(x, shear_, y);
    y = minus_product(y, -sine_, x);
    x = minus_product(x, shear_, y);
  }

 private:
  T sine_, shear_;
};

}  // namespace batchla
