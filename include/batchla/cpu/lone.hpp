// One number that rounds as a lane of a `Pack` does, for a matrix that has no neighbours to share a
// vector with. The lane algorithms then branch where they would blend, take less of the cache, and
// give the same bits.
#pragma once

#include <cmath>

#include "batchla/cpu/pack.hpp"

namespace batchla {

template <class S>
struct Lone {
  S value;

  Lone() = default;
  BATCHLA_INLINE Lone(S value) : value(value) {}

  BATCHLA_INLINE Lone operator-() const { return -value; }
  BATCHLA_INLINE Lone operator+(Lone y) const { return value + y.value; }
  BATCHLA_INLINE Lone operator-(Lone y) const { return value - y.value; }
  BATCHLA_INLINE Lone operator*(Lone y) const { return value * y.value; }
  BATCHLA_INLINE Lone operator/(Lone y) const { return value / y.value; }
  BATCHLA_INLINE bool operator==(Lone y) const { return value == y.value; }
  BATCHLA_INLINE bool operator>(Lone y) const { return value > y.value; }

#ifdef BATCHLA_INTRINSIC
  friend BATCHLA_INLINE Lone multiply_add(Lone x, Lone y, Lone z) {
    return std::fma(x.value, y.value, z.value);
  }
#endif

  friend BATCHLA_INLINE Lone square_root(Lone x) { return square_root(x.value); }
  friend BATCHLA_INLINE Lone sign_of(Lone x) { return sign_of(x.value); }
  friend BATCHLA_INLINE Lone magnitude(Lone x) { return magnitude(x.value); }

  friend BATCHLA_INLINE Lone reciprocal_root(Lone x) {
    return get_lane(reciprocal_root(Pack<S>(x.value)), 0);
  }

  friend BATCHLA_INLINE Lone modulus(Complex<Lone> x) {
    return get_lane(modulus(Complex<Pack<S>>(x.re.value, x.im.value)), 0);
  }

  // Finite parts other than zero come out as they went in, so what follows need not wait for them.
  friend BATCHLA_INLINE Complex<Lone> nan_if_infinite(Complex<Lone> x) {
    if (__builtin_expect(std::isnormal(x.re.value * x.im.value), true)) return x;
    return minus_product(x, x, Complex<Lone>(0));
  }
};

template <class S>
struct Traits<Lone<S>> : Traits<S> {
  using Real = Lone<S>;
};

// It has the layout of T, for T real or complex.
template <class T>
using LoneOf = std::conditional_t<Traits<T>::kComplex, Complex<Lone<RealOf<T>>>, Lone<RealOf<T>>>;

template <class S>
BATCHLA_INLINE Binade<Lone<S>> binade(Lone<S> x) {
  // In a vector, it saves the way to the integer registers and back.
  const Binade<Pack<S>> size = binade(Pack<S>(x.value));
  return {get_lane(size.scale, 0), get_lane(size.unit, 0), int(get_lane(size.exponent, 0))};
}

namespace cpu {

// What `LaneOperands` is to a vector's matrices.
struct LoneOperands {
  struct Matrix {
    Strided<char> bytes;

    template <class T>
    BATCHLA_INLINE T load(int i, int j) const {
      T x;
      memcpy(&x, &bytes(i, j), sizeof(T));
      return x;
    }

    template <class T>
    BATCHLA_INLINE void store(T x, int i, int j = 0) const {
      memcpy(&bytes(i, j), &x, sizeof(T));
    }
  };

  const Call& call;
  int64 index;

  BATCHLA_INLINE Matrix values(int slot) const { return {call.matrix<char>(slot, index)}; }
  BATCHLA_INLINE void report(int info) const { call.report(index, info); }
};

}  // namespace cpu
}  // namespace batchla
