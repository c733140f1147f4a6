// A CPU vector that the lane algorithms can use as if it were one number.
#pragma once

#include <type_traits>

#include "../lane/matrix.hpp"

namespace batchla {

// The width that every x86-64 and AArch64 processor has.
constexpr int kVectorBytes = 16;

// GCC ignores the attribute when it compares overloads, unless the type comes from elsewhere.
template <class S>
struct VectorOf {
  typedef S Type __attribute__((vector_size(kVectorBytes)));
};

template <class S>
struct Pack {
  static constexpr int kLanes = kVectorBytes / sizeof(S);
  using Values = typename VectorOf<S>::Type;
  using Bits = VectorOf<int>::Type;

  struct Mask {
    Bits bits;
    BATCHLA_INLINE Mask operator!() const { return {~bits}; }
    BATCHLA_INLINE Mask operator&&(Mask other) const { return {bits & other.bits}; }
    BATCHLA_INLINE Mask operator||(Mask other) const { return {bits | other.bits}; }

    friend BATCHLA_INLINE bool any(Mask mask) {
      int all = 0;
      for (unsigned i = 0; i < sizeof(Bits) / sizeof(int); ++i) all |= mask.bits[i];
      return all;
    }
  };

  Values values;

  Pack() = default;
  BATCHLA_INLINE Pack(S value) : values(value - Values{}) {}
  BATCHLA_INLINE explicit Pack(Values values) : values(values) {}

  BATCHLA_INLINE Pack operator-() const { return Pack(-values); }
  BATCHLA_INLINE Pack operator+(Pack y) const { return Pack(values + y.values); }
  BATCHLA_INLINE Pack operator-(Pack y) const { return Pack(values - y.values); }
  BATCHLA_INLINE Pack operator*(Pack y) const { return Pack(values * y.values); }
  BATCHLA_INLINE Pack operator/(Pack y) const { return Pack(values / y.values); }
  BATCHLA_INLINE Mask operator==(Pack y) const { return {Bits(values == y.values)}; }
  BATCHLA_INLINE Mask operator>(Pack y) const { return {Bits(values > y.values)}; }

  friend BATCHLA_INLINE Pack select(Mask mask, Pack yes, Pack no) {
    return Pack(Values((mask.bits & Bits(yes.values)) | (~mask.bits & Bits(no.values))));
  }

  friend BATCHLA_INLINE Complex<Pack> select(Mask mask, Complex<Pack> yes, Complex<Pack> no) {
    return {select(mask, yes.re, no.re), select(mask, yes.im, no.im)};
  }

  friend BATCHLA_INLINE Pack square_root(Pack x) {
    for (int lane = 0; lane < kLanes; ++lane) x.values[lane] = sqrt(x.values[lane]);
    return x;
  }

  friend BATCHLA_INLINE Pack sign_of(Pack x) {
    return Pack(Values((Bits(x.values) & Bits(Pack(S(-0.0)).values)) | Bits(Pack(S(1)).values)));
  }

  friend BATCHLA_INLINE Pack magnitude(Pack x) {
    return Pack(Values(Bits(x.values) & ~Bits(Pack(S(-0.0)).values)));
  }
};

// Indices are held as reals, because SSE2 cannot compare 64-bit integers.
template <class S>
struct Traits<Pack<S>> {
  using Real = Pack<S>;
  using Part = S;
  using Index = Pack<S>;
  static constexpr bool kComplex = false;
};

// A vector of T, for T real or complex.
template <class T>
using Packed = std::conditional_t<Traits<T>::kComplex, Complex<Pack<RealOf<T>>>, Pack<RealOf<T>>>;

template <class S>
BATCHLA_INLINE S get_lane(const Pack<S>& x, int lane) {
  return x.values[lane];
}

template <class S>
BATCHLA_INLINE Complex<S> get_lane(const Complex<Pack<S>>& x, int lane) {
  return {x.re.values[lane], x.im.values[lane]};
}

template <class S, class Value>
BATCHLA_INLINE void set_lane(Pack<S>& x, int lane, Value value) {
  x.values[lane] = value;
}

template <class S>
BATCHLA_INLINE void set_lane(Complex<Pack<S>>& x, int lane, Complex<S> value) {
  x.re.values[lane] = value.re;
  x.im.values[lane] = value.im;
}

template <class S>
BATCHLA_INLINE Binade<Pack<S>> binade(Pack<S> x) {
  Binade<Pack<S>> all{};
  BATCHLA_UNROLL
  for (int lane = 0; lane < Pack<S>::kLanes; ++lane) {
    const Binade<S> one = binade(get_lane(x, lane));
    set_lane(all.scale, lane, one.scale);
    set_lane(all.unit, lane, one.unit);
    set_lane(all.exponent, lane, one.exponent);
  }
  return all;
}

namespace lane {

// A matrix too large for registers is in memory, where each lane can index its own row.
template <class T, int M, class Cols>
BATCHLA_INLINE void swap_rows(Matrix<T, AtMost<M>, Cols>& a, int k, IndexOf<T> other, int) {
  for (int lane = 0; lane < IndexOf<T>::kLanes; ++lane) {
    const int i = get_lane(other, lane);
    for (int j = 0; j < a.cols; ++j) {
      const auto upper = get_lane(a(k, j), lane);
      set_lane(a(k, j), lane, get_lane(a(i, j), lane));
      set_lane(a(i, j), lane, upper);
    }
  }
}

}  // namespace lane
}  // namespace batchla
