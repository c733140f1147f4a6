// What differs between the host compiler and NVRTC, which has no standard library.
#pragma once

#ifdef __CUDACC__
#define BATCHLA_INLINE __device__ __forceinline__
#define BATCHLA_UNROLL _Pragma("unroll")
#define BATCHLA_KEEP_ROLLED _Pragma("unroll 1")
#else
#include <math.h>
#include <string.h>
#define BATCHLA_INLINE inline __attribute__((always_inline))
#define BATCHLA_UNROLL  // At -O3, loops over a small fixed extent unroll by themselves.
#define BATCHLA_KEEP_ROLLED
#endif

namespace batchla {

#ifdef __CUDACC__
constexpr bool kOnDevice = true;
#else
constexpr bool kOnDevice = false;
#endif

using int64 = long long;

template <class T>
BATCHLA_INLINE constexpr T smaller(T x, T y) {
  return y < x ? y : x;
}

template <class T>
BATCHLA_INLINE constexpr T larger(T x, T y) {
  return x < y ? y : x;
}

template <class T>
BATCHLA_INLINE constexpr T ceil_div(T x, T y) {
  return (x + y - 1) / y;
}

BATCHLA_INLINE constexpr int64 power_of_two_from(int64 x) {
  int64 power = 1;
  while (power < x) power *= 2;
  return power;
}

template <class To, class From>
BATCHLA_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

}  // namespace batchla
