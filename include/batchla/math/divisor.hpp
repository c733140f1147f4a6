// Division of many numbers by one, right for subnormal and huge divisors too.
//
// A quotient that the dtype can hold exactly, such as x / x, comes out exactly. So equal rows
// cancel to zero and are reported as singular, and no real multiplier exceeds 1.
#pragma once

#include "batchla/math/scalar.hpp"

#ifdef __CUDACC__
#include "batchla/core/intrinsics.cuh"
#endif

namespace batchla {

#ifdef __CUDACC__

// For arguments far from the ends of the range only: the hardware's reciprocal flushes subnormal
// numbers.
BATCHLA_INLINE float reciprocal(float x) { return intrinsics::estimate_reciprocal(x); }

BATCHLA_INLINE double reciprocal(double x) {
  const double r = intrinsics::estimate_reciprocal(x);
  const double error = fma(-x, r, 1.0);
  return fma(fma(error, error, error), r, r);  // One cubic step takes 20 bits to 53.
}

// A GPU divides by a long subroutine, so this keeps a reciprocal and corrects each product.
template <class Real>
class Divisor {
 public:
  Divisor() = default;
  BATCHLA_INLINE explicit Divisor(Real value)
      : scale_(binade(value).scale), value_(value * scale_), inverse_(reciprocal(value_)) {}

  // x / value, within two units in the last place.
  BATCHLA_INLINE Real estimate(Real x) const { return x * scale_ * inverse_; }

  // x / value, if that is finite.
  BATCHLA_INLINE Real finite(Real x) const {
    const Real q = estimate(x);
    return fma(fma(-q, value_, x * scale_), inverse_, q);
  }

  BATCHLA_INLINE Real operator()(Real x) const {
    const Real q = finite(x);
    return q == q ? q : estimate(x);
  }

 private:
  Real scale_, value_, inverse_;
};

#else

template <class Real>
BATCHLA_INLINE Real reciprocal(Real x) {
  return Real(1) / x;
}

template <class Real>
class Divisor {
 public:
  Divisor() = default;
  BATCHLA_INLINE explicit Divisor(Real value) : value_(value) {}

  BATCHLA_INLINE Real estimate(Real x) const { return x / value_; }
  BATCHLA_INLINE Real finite(Real x) const { return x / value_; }
  BATCHLA_INLINE Real operator()(Real x) const { return x / value_; }

 private:
  Real value_;
};

#endif

template <class Real>
class Divisor<Complex<Real>> {
  using T = Complex<Real>;

 public:
  Divisor() = default;
  BATCHLA_INLINE explicit Divisor(T value)
      : scale_(binade(value).scale), value_(value * scale_), norm_(times_conjugate(value_).re) {}

  BATCHLA_INLINE T estimate(T x) const {
    return x * scale_ * T(norm_.estimate(value_.re), norm_.estimate(-value_.im));
  }

  BATCHLA_INLINE T finite(T x) const {
    const T y = times_conjugate(x * scale_);
    return {norm_.finite(y.re), norm_.finite(y.im)};
  }

  BATCHLA_INLINE T operator()(T x) const {
    const T y = times_conjugate(x * scale_);
    return {norm_(y.re), norm_(y.im)};
  }

 private:
  // The imaginary part is not fused, so that it is exactly 0 for the divisor itself.
  BATCHLA_INLINE T times_conjugate(T x) const {
    return {multiply_add(x.re, value_.re, x.im * value_.im), x.im * value_.re - x.re * value_.im};
  }

  Real scale_;
  T value_;
  Divisor<Real> norm_;
};

template <class Real>
BATCHLA_INLINE Real quotient(Real x, Real y) {
  return Divisor<Real>(y)(x);
}

template <class Real>
BATCHLA_INLINE Complex<Real> quotient(Complex<Real> x, Real y) {
  const Divisor<Real> divisor(y);
  return {divisor(x.re), divisor(x.im)};
}

// x / (y unit), for a power of two `unit` and a y not far from 1. Where that divisor could overflow
// or lose digits, both it and x are first moved towards the middle of the range.
template <class T>
BATCHLA_INLINE T quotient_at_scale(T x, RealOf<T> y, RealOf<T> unit) {
  using Real = RealOf<T>;
  constexpr bool kSingle = sizeof(typename Traits<T>::Part) == 4;
  constexpr typename Traits<T>::Part kFar = kSingle ? 0x1p80 : 0x1p600;
  constexpr typename Traits<T>::Part kShift = kSingle ? 0x1p48 : 0x1p400;
  const Real shift = select(unit > Real(kFar), Real(1 / kShift),
                            select(Real(1 / kFar) > unit, Real(kShift), Real(1)));
  return quotient(x * shift, y * (unit * shift));
}

// A zero pivot divides as 1 does, which leaves the zeros below it as they are.
template <class T>
BATCHLA_INLINE Divisor<T> pivot_divisor(T pivot) {
  return Divisor<T>(select(is_zero(pivot), T(1), nan_if_infinite(pivot)));
}

}  // namespace batchla
