// The eigenvalues of a matrix of 2 x 2, [a b; c d], of any scale, and its real Schur form.
#pragma once

#include "batchla/math/divisor.hpp"

namespace batchla {

// A step that is for only some lanes may change the signs of the others' zeros.
template <class T>
BATCHLA_INLINE T with_plain_zeros(T x) {
  return x + T(0);
}

// Either of the two, for a number that is not far above 1.
template <class Real>
BATCHLA_INLINE Complex<Real> complex_root(Complex<Real> x) {
  const Real major = square_root((modulus(x) + magnitude(x.re)) * Real(0.5));
  const Real minor = pivot_divisor(major + major).finite(x.im);
  return select(x.re > Real(0), Complex<Real>(major, minor), Complex<Real>(minor, major));
}

// The values are d + half +- sqrt(discriminant). All but `d` are in units of `size`.
template <class T>
struct Corner {
  using Real = RealOf<T>;

  T d;
  Binade<Real> size;
  T half, b, c, discriminant;

  BATCHLA_INLINE Corner(T a, T above, T below, T d)
      : d(d),
        size(binade(
            maximum(largest_part(a - d), maximum(largest_part(above), largest_part(below))))),
        half(with_plain_zeros((a - d) * size.scale * Real(0.5))),
        b(above * size.scale),
        c(below * size.scale),
        discriminant(plus_product(b * c, half, half)) {}

  // The value nearer to d. Of a real matrix's complex pair, it is the one above the axis.
  BATCHLA_INLINE Complex<Real> nearer() const {
    if constexpr (Traits<T>::kComplex) {
      const T root = complex_root(discriminant);
      return beside_d(half + select(Real(0) > (conjugate(half) * root).re, -root, root));
    } else {
      const Real root = square_root(magnitude(discriminant));
      return select(Real(0) > discriminant, Complex<Real>(d + half * size.unit, root * size.unit),
                    Complex<Real>(beside_d(half + sign_of(half) * root)));
    }
  }

  // From the other value's distance to d.
  BATCHLA_INLINE T beside_d(T farther) const {
    return d - pivot_divisor(farther).finite(b * c) * size.unit;
  }
};

// [a b; c d] = G^T A G, for G = [cosine -sine; sine cosine]. With real values, c is 0. With a
// complex pair, a equals d, and b and c have opposite signs.
template <class Real>
struct StandardCorner {
  Real a, b, c, d, cosine, sine;

  BATCHLA_INLINE explicit StandardCorner(const Corner<Real>& m) {
    const auto is_pair = Real(0) > m.discriminant;
    const Real unit = m.size.unit, skew = with_plain_zeros(m.b - m.c);
    const Real farther = m.half + sign_of(m.half) * square_root(magnitude(m.discriminant));
    // A rotation keeps the skew part, and can move the rest off the diagonal.
    const Real sum = with_plain_zeros(m.b + m.c), sign = sign_of(sum);
    const Real spread = modulus(Complex<Real>(sum, m.half + m.half));
    const Real major = sign_of(skew) * (spread + magnitude(skew)) * Real(0.5);
    const Real minor = pivot_divisor(major).finite(m.discriminant);
    const auto is_major_above = sign * sign_of(skew) > Real(0);

    a = m.d + select(is_pair, m.half, farther) * unit;
    d = select(is_pair, a, m.beside_d(farther));
    b = select(is_pair, select(is_major_above, major, -minor), skew) * unit;
    c = select(is_pair, select(is_major_above, minor, -major), Real(0)) * unit;

    Complex<Real> first_column(select(is_pair, spread + magnitude(sum), farther),
                               select(is_pair, -sign * (m.half + m.half), m.c));
    first_column = select(is_zero(first_column), Complex<Real>(1), first_column);
    first_column = first_column * binade(first_column).scale;
    const Divisor<Real> length(square_root(plus_square(Real(0), first_column)));
    cosine = length.finite(first_column.re), sine = length.finite(first_column.im);
  }
};

}  // namespace batchla
