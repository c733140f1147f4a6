// Conversions between the scalars that kernels compute with.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla {

template <class To, class From>
BATCHLA_INLINE To cast(From x) {
  if constexpr (sizeof(To) == sizeof(bool)) {
    return !is_zero(x);
  } else if constexpr (Traits<To>::kComplex && Traits<From>::kComplex) {
    return To(x.re, x.im);
  } else {
    return To(RealOf<To>(real_part(x)));
  }
}

template <class T>
BATCHLA_INLINE RealOf<T> imaginary_part(T x) {
  if constexpr (Traits<T>::kComplex) {
    return x.im;
  } else {
    return 0;
  }
}

}  // namespace batchla
