// Jacobi's rotations, and the scaling that keeps every square of an iteration in range.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/math/root.hpp"

namespace batchla {

// Most matrices take under a dozen sweeps. Graded ones can take more, the larger they are.
BATCHLA_INLINE constexpr int max_sweeps(int n) { return 60 + n; }

// Exact factors that make a matrix as large as is safe. The fourth power of any length from
// `kFloor` up is then a normal number, and in double precision so is the eighth.
template <class Real>
class Scaling {
  using Part = typename Traits<Real>::Part;
  static constexpr Part kTop = sizeof(Part) == 4 ? 0x1p29 : 0x1p100;  // Of the matrix's norm.

 public:
  // An iteration leaves alone what is below the floor, which is far below its rounding errors.
  static constexpr Part kFloor = sizeof(Part) == 4 ? 0x1p-20 : 0x1p-100;

  // The matrix has at most `extent` rows and columns. One factor cannot span the range.
  BATCHLA_INLINE Scaling(Real largest, int extent)
      : first_(binade(largest)),
        second_(binade(select(is_zero(largest), Real(1), largest * first_.scale) *
                       Real(power_of_two_from(extent) / kTop))) {}

  template <class T>
  BATCHLA_INLINE T apply(T x) const {
    return x * first_.scale * second_.scale;
  }

  BATCHLA_INLINE Real undo(Real x) const { return x * second_.unit * first_.unit; }

  // x / undo(length), even if that divisor is out of range.
  template <class T>
  BATCHLA_INLINE T divide(T x, Real length) const {
    return quotient_at_scale(x, length * second_.unit, first_.unit);
  }

 private:
  Binade<Real> first_, second_;
};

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

// Whether ||R|| ||inv(R)||, from bounds on the squares of those norms, proves that no singular
// value is below the cutoff. The inverse is good to a factor of 2 if this holds. NaN proves
// nothing.
template <class Real>
BATCHLA_INLINE auto proves_full_rank(Real squares, Real inverse_squares, int n, double cutoff) {
  using Part = typename Traits<Real>::Part;
  const Real margin = 2 * larger<Part>(cutoff, n * kRoundoff<Real>);
  return Real(1) > squares * inverse_squares * margin * margin;
}

}  // namespace batchla
