// A square root, and division by it.
#pragma once

#include "batchla/math/scalar.hpp"

#ifdef __CUDACC__
#include "batchla/core/intrinsics.cuh"
#endif

namespace batchla {

// For normal numbers only.
#ifdef __CUDACC__
BATCHLA_INLINE float reciprocal_root(float x) {
  const float r = intrinsics::estimate_reciprocal_root(x);
  return fmaf(fmaf(-x * r, r, 1), 0.5f * r, r);  // Or its bias would add up over many rotations.
}

BATCHLA_INLINE double reciprocal_root(double x) {
  const double r = intrinsics::estimate_reciprocal_root(x);
  const double error = fma(-x * r, r, 1.0);
  return fma(fma(error, 0.375, 0.5), error * r, r);  // One cubic step takes 20 bits to 53.
}
#else
template <class Real>
BATCHLA_INLINE Real reciprocal_root(Real x) {
  return Real(1) / square_root(x);
}
#endif

// sum + the root of x. Where the reciprocal root is a division, that is left out.
template <class Real>
BATCHLA_INLINE Real plus_root(Real sum, Real x) {
  constexpr bool kIsEstimated = kOnDevice || sizeof(Real) == 64;
  return kIsEstimated ? multiply_add(x, reciprocal_root(x), sum) : sum + square_root(x);
}

// `value` is positive only if the square was. A root is never so small or so large that its
// reciprocal is out of range, so unlike `Divisor` this needs no scaling.
template <class Real>
struct Root {
#ifdef __CUDACC__
  Real inverse, value;

  BATCHLA_INLINE explicit Root(Real square) : Root(square, inverse_of(square)) {}

  BATCHLA_INLINE Root(Real square, Real inverse) : inverse(inverse), value(square * inverse) {
    value = fma(fma(-value, value, square), inverse * Real(0.5), value);
  }

  // CUDA's own function for doubles has a branch, which nothing else can overlap with.
  static BATCHLA_INLINE Real inverse_of(Real square) {
    if constexpr (sizeof(Real) == 4) {
      return rsqrt(square);
    } else {
      const bool tiny = leading_bits(square) < leading_bits(0x1p-900);
      return reciprocal_root(square * (tiny ? 0x1p200 : 1)) * (tiny ? 0x1p100 : 1);
    }
  }

  // x / value, if that is finite.
  BATCHLA_INLINE Real divide(Real x) const {
    const Real q = x * inverse;
    return fma(fma(-q, value, x), inverse, q);
  }
#else
  Real value;

  BATCHLA_INLINE explicit Root(Real square) : value(square_root(square)) {}

  BATCHLA_INLINE Real divide(Real x) const { return x / value; }
#endif

  BATCHLA_INLINE Complex<Real> divide(Complex<Real> x) const {
    return {divide(x.re), divide(x.im)};
  }
};

}  // namespace batchla
