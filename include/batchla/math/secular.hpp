// The roots of the secular equation, 1 + sum of weight / (pole - x) = 0. They are the eigenvalues
// of a diagonal matrix of the poles plus z z^T, where the weights are z's squares.
//
// The poles must rise. Relative to the problem's scale, their gaps must be at least the roundoff,
// and the weights its square. A root is found as an offset from the nearer pole, so that its
// distance from every pole has a small relative error. Each step solves a model with two poles that
// matches the slopes of the terms on either side: Li's "middle way". Bisection keeps that safe.
#pragma once

#include "batchla/math/divisor.hpp"

namespace batchla {

// From here to about 1, a problem's scale keeps all that the iteration computes in range.
template <class Real>
constexpr Real kLeastSecularScale = sizeof(Real) == 4 ? 0x1p-12 : 0x1p-300;

template <class Real>
struct alignas(2 * sizeof(Real)) Pole {
  Real place, weight;
};

template <class Real>
struct alignas(2 * sizeof(Real)) SecularRoot {
  Real origin, offset;

  BATCHLA_INLINE Real value() const { return origin + offset; }
  BATCHLA_INLINE Real distance_to(Real pole) const { return (pole - origin) - offset; }
};

// The sums of the terms with poles below a point and above it, and their slopes.
template <class Real>
struct SecularSums {
  Real below = 0, above = 0, slope_below = 0, slope_above = 0;

  BATCHLA_INLINE SecularSums(const Pole<Real>* poles, int count, SecularRoot<Real> at) {
#pragma unroll 4
    for (int k = 0; k < count; ++k) {
      const Pole<Real> pole = poles[k];
      const Real inverse = reciprocal(at.distance_to(pole.place)), term = pole.weight * inverse;
      if (int(leading_bits(inverse)) < 0) {
        below += term, slope_below = multiply_add(term, inverse, slope_below);
      } else {
        above += term, slope_above = multiply_add(term, inverse, slope_above);
      }
    }
  }

  BATCHLA_INLINE Real total() const { return 1 + below + above; }
};

// Halfway between two positive numbers in the order of their bits.
template <class Real>
BATCHLA_INLINE Real middle_of_bits(Real low, Real high) {
  if constexpr (sizeof(Real) == 4) {
    return bit_cast<Real>((bit_cast<unsigned>(low) + bit_cast<unsigned>(high)) / 2);
  } else {
    return bit_cast<Real>(bit_cast<int64>(low) +
                          (bit_cast<int64>(high) - bit_cast<int64>(low)) / 2);
  }
}

// The root between pole j and the next. `weights` is the sum of all, which bounds the last root.
template <class Real>
BATCHLA_INLINE SecularRoot<Real> secular_root(const Pole<Real>* poles, int count, int j,
                                              Real weights) {
  constexpr int kTrustedSteps = 12;
  constexpr Real kLeastOffset = sizeof(Real) == 4 ? 0x1p-100 : 0x1p-600;
  // A step of relative length h leaves a relative error of at most h^2.
  constexpr Real kLastStep = sizeof(Real) == 4 ? 0x1p-13 : 0x1p-27;
  const bool is_last = j + 1 == count;
  const Real gap = is_last ? 3 * weights : poles[j + 1].place - poles[j].place;
  SecularRoot<Real> root{poles[j].place, gap / 2};
  Real x = gap / 2, low = kLeastOffset, high = x, sign = 1;
  BATCHLA_KEEP_ROLLED
  for (int step = 0;; ++step) {
    const SecularSums<Real> sums(poles, count, root);
    if (step == 0 && sums.total() < 0 && !is_last) sign = -1, root = {poles[j + 1].place, -x};
    // As a function of the distance x from the origin, this rises from minus infinity.
    const Real value = sign * sums.total();
    if (magnitude(value) <= 4 * kRoundoff<Real> * (1 - sums.below + sums.above)) return root;
    (value < 0 ? low : high) = x;

    // The model is constant - near / x + far / (gap - x).
    const Real slope_near = sign > 0 ? sums.slope_below : sums.slope_above;
    const Real slope_far = sign > 0 ? sums.slope_above : sums.slope_below, rest = gap - x;
    const Real near = slope_near * x * x, far = slope_far * rest * rest;
    const Real constant = (value + slope_near * x - slope_far * rest) * gap;
    const Real linear = constant + near + far, difference = constant - near + far;
    const Real spread = square_root(multiply_add(difference, difference, 4 * near * far));
    Real next = gap * (linear > 0 ? quotient(2 * near, linear + spread)
                                  : quotient(linear - spread, 2 * constant));
    if (magnitude(next - x) <= kLastStep * x) return {root.origin, sign * next};
    if (!(next > low && next < high) || (step >= kTrustedSteps && step % 2))
      next = middle_of_bits(low, high);
    if (next == low) return root;
    x = next, root.offset = sign * x;
  }
}

}  // namespace batchla
