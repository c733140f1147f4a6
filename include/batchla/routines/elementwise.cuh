// The elementwise functions of fused kernels that CUDA lacks, or defines otherwise than NumPy does.
#pragma once

#include "batchla/math/cast.hpp"
#include "batchla/math/divisor.hpp"

namespace batchla::routines {

template <class T>
BATCHLA_INLINE bool are_equal(T x, T y) {
  return real_part(x) == real_part(y) && imaginary_part(x) == imaginary_part(y);
}

template <class T>
BATCHLA_INLINE bool is_infinite(T x) {
  const RealOf<T> limit = infinity<RealOf<T>>();
  return magnitude(real_part(x)) == limit || magnitude(imaginary_part(x)) == limit;
}

template <class T>
BATCHLA_INLINE T absolute(T x) {
  return x > 0 ? x : T(0) - x;
}

template <class T>
BATCHLA_INLINE T sign(T x) {
  return x > 0 ? T(1) : x < 0 ? T(-1) : x;
}

// These two pass a NaN on.
template <class T>
BATCHLA_INLINE T greatest(T x, T y) {
  return x > y || x != x ? x : y;
}

template <class T>
BATCHLA_INLINE T least(T x, T y) {
  return x < y || x != x ? x : y;
}

template <class Real>
BATCHLA_INLINE Real divided(Real x, Real y) {
  return x / y;
}

// It has the divisor's sign.
template <class Real>
BATCHLA_INLINE Real modulo(Real x, Real y) {
  const Real rest = fmod(x, y);
  return rest == 0 ? copysign(rest, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

// floor(x / y) would be one too large where that quotient rounds up to an integer.
template <class Real>
BATCHLA_INLINE Real floor_quotient(Real x, Real y) {
  if (y == 0) return x / y;
  const Real rest = fmod(x, y);
  return rint((x - rest) / y) - Real(rest != 0 && (rest < 0) != (y < 0));
}

template <class Real>
BATCHLA_INLINE Real log_of_sum(Real x, Real y) {
  return greatest(x, y) + log1p(x == y ? Real(1) : exp(-magnitude(x - y)));
}

template <class Real>
BATCHLA_INLINE Complex<Real> direction(Complex<Real> x) {
  const Complex<Real> scaled = x * binade(x).scale;
  return is_zero(x) ? x : quotient(scaled, modulus(scaled));
}

template <class Real>
BATCHLA_INLINE Complex<Real> divided(Complex<Real> x, Complex<Real> y) {
  if (is_zero(y)) return x * infinity<Real>();
  return is_infinite(y) ? x * Real(0) : Divisor<Complex<Real>>(y)(x);
}

template <class Real>
BATCHLA_INLINE Complex<Real> complex_sqrt(Complex<Real> x) {
  const Real scale = largest_part(x) > 1 ? Real(0.5) : Real(0x1p30);  // Of the root.
  const Complex<Real> y = x * (scale * scale);
  const Real large = sqrt((magnitude(y.re) + modulus(y)) / 2) / scale;
  const Real small = is_zero(x) ? Real(0) : magnitude(x.im) / (2 * large);
  return {x.re < 0 ? small : large, copysign(x.re < 0 ? large : small, x.im)};
}

template <class Real>
BATCHLA_INLINE Complex<Real> complex_exp(Complex<Real> x) {
  return exponential(x);
}

template <class Real>
BATCHLA_INLINE Complex<Real> complex_log(Complex<Real> x) {
  const Real scale = largest_part(x) < kLeastNormal<Real> ? Real(0x1p60) : Real(1);
  return {log(modulus(x * scale)) - log(scale), atan2(x.im, x.re)};
}

}  // namespace batchla::routines
