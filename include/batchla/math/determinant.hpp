// A product of pivots that cannot overflow or underflow on the way.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla {

template <class T>
struct Determinant {
  T significand = T(1);
  IndexOf<T> exponent = 0;

  BATCHLA_INLINE void multiply(const Determinant& other) {
    const T product = significand * other.significand;
    const auto size = binade(product);
    significand = product * size.scale;
    exponent = exponent + other.exponent + size.exponent;
  }

  template <class Mask>
  BATCHLA_INLINE void multiply_by_pivot(T pivot, Mask swapped) {
    const auto size = binade(pivot);
    multiply({select(swapped, -pivot, pivot) * size.scale, size.exponent});
  }
};

// Writes the result of kDet, kSlogdet or kLogdet for one matrix.
template <class T>
BATCHLA_INLINE void store_determinant(const Call& call, int routine, int64 index,
                                      Determinant<T> det, int info) {
  using Real = RealOf<T>;
  const bool singular = is_zero(det.significand);
  const bool failed = routine == kLogdet ? info != 0 : info < 0;
  const T value = failed ? not_a_number<T>() : singular ? T(0) : det.significand;
  T unwanted;
  T& result = routine == kLogdet ? unwanted : call.matrix<T>(kX, index)();
  if (routine == kDet) {
    if constexpr (Traits<T>::kComplex) {
      result = {ldexp(value.re, det.exponent), ldexp(value.im, det.exponent)};
    } else {
      result = ldexp(value, det.exponent);
    }
    return;
  }
  Real modulus;
  if constexpr (Traits<T>::kComplex) {
    modulus = sqrt(multiply_add(value.re, value.re, value.im * value.im));
    result = singular ? value : T(value.re / modulus, value.im / modulus);
  } else {
    modulus = magnitude(value);
    result = value > 0 ? T(1) : value < 0 ? T(-1) : value;
  }
  constexpr Real kLog2 = 0.693147180559945309417;
  // Doubled, so that a determinant of 1 has a logarithm of exactly 0.
  call.matrix<Real>(kLogarithm, index)() =
      multiply_add(Real(det.exponent - 1), kLog2, Real(log(2 * modulus)));
}

}  // namespace batchla
