// A CPU vector that the lane algorithms can use as if it were one number. Its width is the most
// that the compiler's flags allow.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <type_traits>

#include "batchla/math/matrix.hpp"

namespace batchla {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#define BATCHLA_INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#define BATCHLA_INTRINSIC(name) _mm256_##name
#else
constexpr int kVectorBytes = 16;  // What every x86-64 and AArch64 processor has.
#endif

// GCC ignores the attribute when it compares overloads, unless the type comes from elsewhere.
template <class S, int Bytes = kVectorBytes>
struct VectorOf {
  typedef S Type __attribute__((vector_size(Bytes)));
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
#if defined(__AVX2__) && !defined(__AVX512F__)
      return _mm256_movemask_ps(__m256(mask.bits));
#else
      const auto words = VectorOf<int64>::Type(mask.bits);
      int64 all = 0;
      for (unsigned i = 0; i < sizeof(words) / sizeof(all); ++i) all |= words[i];
      return all;
#endif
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
#if defined(__AVX2__) && !defined(__AVX512F__)
    return Pack(Values(_mm256_blendv_ps(__m256(no.values), __m256(yes.values), __m256(mask.bits))));
#else
    return Pack(Values((mask.bits & Bits(yes.values)) | (~mask.bits & Bits(no.values))));
#endif
  }

  friend BATCHLA_INLINE Complex<Pack> select(Mask mask, Complex<Pack> yes, Complex<Pack> no) {
    return {select(mask, yes.re, no.re), select(mask, yes.im, no.im)};
  }

#ifdef BATCHLA_INTRINSIC
  friend BATCHLA_INLINE Pack multiply_add(Pack x, Pack y, Pack z) {
    if constexpr (sizeof(S) == 4) {
      return Pack(BATCHLA_INTRINSIC(fmadd_ps)(x.values, y.values, z.values));
    } else {
      return Pack(BATCHLA_INTRINSIC(fmadd_pd)(x.values, y.values, z.values));
    }
  }

  friend BATCHLA_INLINE Pack square_root(Pack x) {
    if constexpr (sizeof(S) == 4) {
      return Pack(BATCHLA_INTRINSIC(sqrt_ps)(x.values));
    } else {
      return Pack(BATCHLA_INTRINSIC(sqrt_pd)(x.values));
    }
  }
#else
  friend BATCHLA_INLINE Pack square_root(Pack x) {
    for (int lane = 0; lane < kLanes; ++lane) x.values[lane] = sqrt(x.values[lane]);
    return x;
  }
#endif

#ifdef __AVX512F__
  // As on a GPU, these refine an estimate, here of 14 bits. Division would take several times as
  // long.
  friend BATCHLA_INLINE Pack reciprocal(Pack x) {
    Pack r;
    if constexpr (sizeof(S) == 4) {
      r.values = _mm512_rcp14_ps(x.values);
    } else {
      r.values = _mm512_rcp14_pd(x.values);
      r = multiply_add(multiply_add(-x, r, S(1)), r, r);
    }
    return multiply_add(multiply_add(-x, r, S(1)), r, r);
  }

  friend BATCHLA_INLINE Pack reciprocal_root(Pack x) {
    Pack r;
    if constexpr (sizeof(S) == 4) {
      r.values = _mm512_rsqrt14_ps(x.values);
    } else {
      r.values = _mm512_rsqrt14_pd(x.values);
      const Pack error = multiply_add(-x * r, r, S(1));
      r = multiply_add(multiply_add(error, S(0.375), S(0.5)), error * r, r);
    }
    return multiply_add(multiply_add(-x * r, r, S(1)), r * S(0.5), r);
  }
#endif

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

template <class S>
BATCHLA_INLINE void set_lane(Pack<S>& x, int lane, S value) {
  x.values[lane] = value;
}

template <class S>
BATCHLA_INLINE void set_lane(Complex<Pack<S>>& x, int lane, Complex<S> value) {
  x.re.values[lane] = value.re;
  x.im.values[lane] = value.im;
}

template <class S>
BATCHLA_INLINE Pack<S> exponential(Pack<S> x) {
  for (int lane = 0; lane < Pack<S>::kLanes; ++lane)
    set_lane(x, lane, exponential(get_lane(x, lane)));
  return x;
}

template <class S>
BATCHLA_INLINE Complex<Pack<S>> exponential(Complex<Pack<S>> x) {
  for (int lane = 0; lane < Pack<S>::kLanes; ++lane)
    set_lane(x, lane, exponential(get_lane(x, lane)));
  return x;
}

// These two touch no memory past the first `count` lanes. The other lanes are loaded as zeros.
template <class S>
BATCHLA_INLINE Pack<S> load_first(const void* from, int count) {
  using Values = typename Pack<S>::Values;
#ifdef __AVX512F__
  return Pack<S>(Values(_mm512_maskz_loadu_ps((1 << count * sizeof(S) / 4) - 1, from)));
#else
  Values x = {};
  if (count == Pack<S>::kLanes) {
    memcpy(&x, from, sizeof(x));
  } else {
#ifdef __AVX2__
    const auto wanted = VectorOf<int>::Type{0, 1, 2, 3, 4, 5, 6, 7} < int(count * sizeof(S) / 4);
    x = Values(_mm256_maskload_ps(static_cast<const float*>(from), __m256i(wanted)));
#else
#pragma GCC unroll 4
    for (int lane = 0; lane < Pack<S>::kLanes - 1; ++lane) {
      if (lane < count) x[lane] = static_cast<const S*>(from)[lane];
    }
#endif
  }
  return Pack<S>(x);
#endif
}

template <class S>
BATCHLA_INLINE void store_first(void* to, Pack<S> x, int count) {
#ifdef __AVX512F__
  _mm512_mask_storeu_ps(to, (1 << count * sizeof(S) / 4) - 1, __m512(x.values));
#else
  // AVX2's masked stores are very slow on some processors, so this goes by the bits of `count`.
#pragma GCC unroll 4
  for (int part = Pack<S>::kLanes; part > 0; part /= 2) {
    const int done = (count & -2 * part) * sizeof(S);
    if (count & part) {
      memcpy(static_cast<char*>(to) + done, reinterpret_cast<char*>(&x) + done, part * sizeof(S));
    }
  }
#endif
}

template <class S>
BATCHLA_INLINE Binade<Pack<S>> binade(Pack<S> x) {
  using Word = std::conditional_t<sizeof(S) == 4, unsigned, unsigned long long>;
  using Words = typename VectorOf<Word>::Type;
  constexpr Word shift = sizeof(S) == 4 ? 23 : 52, bias = sizeof(S) == 4 ? 127 : 1023;
  constexpr Word ones = 2 * bias + 1, one = Word(1) << shift;
  const auto number = [](Words bits) { return Pack<S>(typename Pack<S>::Values(bits)); };
  const Pack<S> own = number(Words(x.values) & ones * one), most = bit_cast<S>((ones - 3) * one);
  const Words field = Words(select(own > most, most, own).values);
  // A small integer in the last bits of a large power of two is added to it.
  const Pack<S> exponent = number(field >> shift | bit_cast<Word>(S(one))) - S(one + bias - 1);
  return {number((ones - 2) * one - field), number(field + one), exponent};
}

template <class S>
BATCHLA_INLINE Pack<S> modulus(Complex<Pack<S>> x) {
  const Binade<Pack<S>> size = binade(x);
  return square_root(plus_square(Pack<S>(0), x * size.scale)) * size.unit;
}

namespace lane {

// A matrix too large for registers is in memory. Where it has more rows than a vector has lanes,
// the lanes are served one by one.
template <class T, int M, class Cols>
BATCHLA_INLINE void swap_rows(Matrix<T, AtMost<M>, Cols>& a, int k, IndexOf<T> other, int from) {
  using Index = IndexOf<T>;
  const bool by_row = a.rows - from <= Index::kLanes;
  const int candidates = by_row ? a.rows - from : Index::kLanes;
  Index lanes;
  for (int lane = 0; lane < Index::kLanes; ++lane) lanes.values[lane] = lane;
  T* rows[Index::kLanes];
  MaskOf<T> chosen[Index::kLanes];
  for (int candidate = 0; candidate < candidates; ++candidate) {
    rows[candidate] = &a(by_row ? from + candidate : int(get_lane(other, candidate)), 0);
    chosen[candidate] = by_row ? other == Index(from + candidate) : lanes == Index(candidate);
  }
  for (int j = 0; j < a.cols; ++j) {
    const T upper = a(k, j);
    T found = upper;
    for (int candidate = 0; candidate < candidates; ++candidate) {
      const T lower = rows[candidate][j];
      found = select(chosen[candidate], lower, found);
      rows[candidate][j] = select(chosen[candidate], upper, lower);
    }
    a(k, j) = found;
  }
}

}  // namespace lane
}  // namespace batchla
