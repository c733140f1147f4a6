// A square root, and division by it.
#pragma once

#include "scalar.hpp"

namespace batchla {

// `value` is positive only if the square was. A root is never so small or so large that its
// reciprocal is out of range, so unlike `Divisor` this needs no scaling.
template <class Real>
struct Root {
#ifdef __CUDACC__
  Real inverse, value;

  BATCHLA_INLINE explicit Root(Real square) : inverse(rsqrt(square)), value(square * inverse) {
    value = fma(fma(-value, value, square), inverse * Real(0.5), value);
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
