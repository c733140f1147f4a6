// Arithmetic that is written once for real and complex numbers, one at a time or in CPU vectors.
//
// Nothing is contracted by the compiler: a fused multiply-add is only ever `multiply_add`. That
// keeps a matrix's bits the same on every path through a kernel.
#pragma once

#include "batchla/core/call.hpp"

namespace batchla {

// A GPU moves both parts in one access, which must be aligned.
template <class Real>
struct alignas(kOnDevice ? 2 * sizeof(Real) : alignof(Real)) Complex {
  Real re, im;

  Complex() = default;
  BATCHLA_INLINE Complex(Real re, Real im = Real(0)) : re(re), im(im) {}
};

// `Real` is the type of a modulus, `Part` that of one lane of it, and `Index` holds a row number or
// an `info` for each lane.
template <class T>
struct Traits {
  using Real = T;
  using Part = T;
  using Index = int;
  static constexpr bool kComplex = false;
};

template <class R>
struct Traits<Complex<R>> : Traits<R> {
  static constexpr bool kComplex = true;
};

template <class T>
using RealOf = typename Traits<T>::Real;
template <class T>
using IndexOf = typename Traits<T>::Index;

template <class T>
using ComplexOf = Complex<RealOf<T>>;

template <class T>
using MaskOf = decltype(RealOf<T>() > RealOf<T>());

template <class T>
constexpr typename Traits<T>::Part kRoundoff =
    sizeof(typename Traits<T>::Part) == 4 ? 0x1p-24 : 0x1p-53;

template <class T>
constexpr typename Traits<T>::Part kLeastNormal =
    sizeof(typename Traits<T>::Part) == 4 ? 0x1p-126 : 0x1p-1022;

template <int Code>
BATCHLA_INLINE auto value_of_dtype() {
  if constexpr (Code == kFloat32) return float();
  if constexpr (Code == kFloat64) return double();
  if constexpr (Code == kComplex64) return Complex<float>();
  if constexpr (Code == kComplex128) return Complex<double>();
}

template <int Code>
using TypeOf = decltype(value_of_dtype<Code>());

// The 32 bits that hold the sign, the exponent and the start of the significand.
BATCHLA_INLINE unsigned leading_bits(float x) { return bit_cast<unsigned>(x); }
BATCHLA_INLINE unsigned leading_bits(double x) { return bit_cast<unsigned long long>(x) >> 32; }

template <class Real>
BATCHLA_INLINE Real from_leading_bits(unsigned bits) {
  if constexpr (sizeof(Real) == 4) {
    return bit_cast<float>(bits);
  } else {
    return bit_cast<double>(static_cast<unsigned long long>(bits) << 32);
  }
}

template <class Real>
BATCHLA_INLINE Real infinity() {
  return from_leading_bits<float>(0x7f800000);
}

template <class T>
BATCHLA_INLINE T not_a_number() {
  const RealOf<T> nan = from_leading_bits<float>(0x7fc00000);
  if constexpr (Traits<T>::kComplex) {
    return {nan, nan};
  } else {
    return nan;
  }
}

template <class T>
BATCHLA_INLINE T select(bool condition, T yes, T no) {
  return condition ? yes : no;
}

BATCHLA_INLINE bool any(bool condition) { return condition; }

template <class Mask, class T>
BATCHLA_INLINE void swap_if(Mask condition, T& x, T& y) {
  const T old_x = x, old_y = y;
  x = select(condition, old_y, old_x);
  y = select(condition, old_x, old_y);
}

// Whether a mask is one thread's, and not a vector's.
template <class Mask>
constexpr bool kIsSingle = sizeof(Mask) == sizeof(bool);

// These two do not touch x in a thread whose condition is false.
template <class Mask, class T>
BATCHLA_INLINE T load_if(Mask condition, const T& x) {
  return !kIsSingle<Mask> || any(condition) ? select(condition, x, T(0)) : T(0);
}

template <class Mask, class T>
BATCHLA_INLINE void store_if(Mask condition, T& x, T value) {
  if (!kIsSingle<Mask> || any(condition)) x = select(condition, value, x);
}

template <class Real>
BATCHLA_INLINE Real maximum(Real x, Real y) {
  if constexpr (kOnDevice && sizeof(Real) == 4) {
    return fmaxf(x, y);
  } else {
    return select(y > x, y, x);
  }
}

// 1 or -1, for zeros too.
BATCHLA_INLINE float sign_of(float x) { return copysignf(1, x); }
BATCHLA_INLINE double sign_of(double x) { return copysign(1.0, x); }

template <class Real>
BATCHLA_INLINE Real multiply_add(Real x, Real y, Real z) {
#ifdef __CUDACC__
  return fma(x, y, z);
#else
  return x * y + z;
#endif
}

BATCHLA_INLINE float square_root(float x) { return sqrtf(x); }
BATCHLA_INLINE double square_root(double x) { return sqrt(x); }

BATCHLA_INLINE float exponential(float x) { return expf(x); }
BATCHLA_INLINE double exponential(double x) { return exp(x); }

template <class Real>
BATCHLA_INLINE Complex<Real> exponential(Complex<Real> x) {
  const Real modulus = exponential(x.re);
  return {modulus * Real(cos(x.im)), x.im == 0 ? x.im : modulus * Real(sin(x.im))};
}

// The size by which LAPACK compares candidate pivots.
BATCHLA_INLINE float magnitude(float x) { return fabsf(x); }
BATCHLA_INLINE double magnitude(double x) { return fabs(x); }

template <class Real>
BATCHLA_INLINE Real magnitude(Complex<Real> x) {
  return magnitude(x.re) + magnitude(x.im);
}

template <class Real>
BATCHLA_INLINE Real modulus(Real x) {
  return magnitude(x);
}

template <class Real>
BATCHLA_INLINE Real modulus(Complex<Real> x) {
  return hypot(x.re, x.im);
}

template <class Real>
BATCHLA_INLINE Real largest_part(Real x) {
  return magnitude(x);
}

template <class Real>
BATCHLA_INLINE Real largest_part(Complex<Real> x) {
  return maximum(magnitude(x.im), magnitude(x.re));
}

template <class Real>
BATCHLA_INLINE auto is_zero(Real x) {
  return x == Real(0);
}

template <class Real>
BATCHLA_INLINE auto is_zero(Complex<Real> x) {
  return is_zero(x.re) && is_zero(x.im);
}

template <class Real>
BATCHLA_INLINE Real real_part(Real x) {
  return x;
}

template <class Real>
BATCHLA_INLINE Real real_part(Complex<Real> x) {
  return x.re;
}

template <class Real>
BATCHLA_INLINE Real conjugate(Real x) {
  return x;
}

template <class Real>
BATCHLA_INLINE Complex<Real> conjugate(Complex<Real> x) {
  return {x.re, -x.im};
}

template <class T>
BATCHLA_INLINE T conjugate_if(bool wanted, T x) {
  return wanted ? conjugate(x) : x;
}

template <class Real>
BATCHLA_INLINE Complex<Real> operator-(Complex<Real> x) {
  return {-x.re, -x.im};
}

template <class Real>
BATCHLA_INLINE Complex<Real> operator+(Complex<Real> x, Complex<Real> y) {
  return {x.re + y.re, x.im + y.im};
}

template <class Real>
BATCHLA_INLINE Complex<Real> operator-(Complex<Real> x, Complex<Real> y) {
  return {x.re - y.re, x.im - y.im};
}

template <class Real>
BATCHLA_INLINE Complex<Real> operator*(Complex<Real> x, Real y) {
  return {x.re * y, x.im * y};
}

template <class Real>
BATCHLA_INLINE Complex<Real> operator*(Complex<Real> x, Complex<Real> y) {
  return {multiply_add(x.re, y.re, -(x.im * y.im)), multiply_add(x.re, y.im, x.im * y.re)};
}

// z - x y
template <class Real>
BATCHLA_INLINE Real minus_product(Real z, Real x, Real y) {
  return multiply_add(-x, y, z);
}

template <class Real>
BATCHLA_INLINE Complex<Real> minus_product(Complex<Real> z, Complex<Real> x, Complex<Real> y) {
  return {multiply_add(x.im, y.im, minus_product(z.re, x.re, y.re)),
          minus_product(minus_product(z.im, x.re, y.im), x.im, y.re)};
}

// z + x y
template <class T>
BATCHLA_INLINE T plus_product(T z, T x, T y) {
  return minus_product(z, -x, y);
}

// z + x y, for a real y.
template <class Real>
BATCHLA_INLINE Real plus_multiple(Real z, Real x, Real y) {
  return multiply_add(x, y, z);
}

template <class Real>
BATCHLA_INLINE Complex<Real> plus_multiple(Complex<Real> z, Complex<Real> x, Real y) {
  return {multiply_add(x.re, y, z.re), multiply_add(x.im, y, z.im)};
}

// An element of a matrix's Hermitian part, from that element and its mirror image.
template <class T>
BATCHLA_INLINE T hermitian_mean(T x, T mirrored) {
  return x * RealOf<T>(0.5) + conjugate(mirrored) * RealOf<T>(0.5);
}

// sum + |x|^2
template <class Real>
BATCHLA_INLINE Real plus_square(Real sum, Real x) {
  return multiply_add(x, x, sum);
}

template <class Real>
BATCHLA_INLINE Real plus_square(Real sum, Complex<Real> x) {
  return plus_square(plus_square(sum, x.re), x.im);
}

// sum + conj(v) x
template <class T>
BATCHLA_INLINE T plus_inner(T sum, T v, T x) {
  return minus_product(sum, -conjugate(v), x);
}

// Bits that look random, in their upper half, for a place in a matrix.
BATCHLA_INLINE unsigned scrambled(unsigned i, unsigned j) {
  const unsigned bits = (i * 0x9e3779b1) ^ (j * 0x85ebca6b);
  return (bits ^ bits >> 15) * 0x2c1b3c6d;
}

// A pivot that overflowed becomes NaN. Left infinite, it would give finite, wrong solutions.
template <class T>
BATCHLA_INLINE T nan_if_infinite(T x) {
  return minus_product(x, x, T(0));
}

// Tells whether all the values that it was shown are finite, at one instruction for each.
template <class Real>
class FiniteProbe {
 public:
  BATCHLA_INLINE void show(Real x) { sum_ = multiply_add(x, Real(0), sum_); }
  BATCHLA_INLINE void show(Complex<Real> x) { show(x.re), show(x.im); }
  BATCHLA_INLINE void show(const FiniteProbe& other) { show(other.sum_); }
  BATCHLA_INLINE auto all_finite() const { return is_zero(sum_); }

 private:
  Real sum_ = Real(0);
};

// A power of two, `scale` = 1 / `unit` = 2^-`exponent`, that brings a number near to 1. It brings
// all but the largest normal numbers into [1/2, 1), and any other finite one but 0 into [2^-52, 4).
template <class Real>
struct Binade {
  Real scale, unit;
  IndexOf<Real> exponent;
};

template <class Real>
BATCHLA_INLINE Binade<Real> binade(Real x) {
  constexpr int shift = sizeof(Real) == 4 ? 23 : 20, bias = sizeof(Real) == 4 ? 127 : 1023;
  constexpr int ones = 2 * bias + 1;
  const int field = smaller<int>(leading_bits(x) & ones << shift, (ones - 3) << shift);
  return {from_leading_bits<Real>(((ones - 2) << shift) - field),
          from_leading_bits<Real>(field + (1 << shift)), (field >> shift) - bias + 1};
}

template <class Real>
BATCHLA_INLINE Binade<Real> binade(Complex<Real> x) {
  return binade(largest_part(x));
}

}  // namespace batchla
