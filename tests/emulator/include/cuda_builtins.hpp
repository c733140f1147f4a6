// CUDA C++'s keywords and built-in functions, for a host compiler. This comes before a kernel.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "device.hpp"

#define __CUDACC__
#define __CUDA_ARCH__ 900
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static
#define __launch_bounds__(...)

#define threadIdx (emulator::place().thread)
#define blockIdx (emulator::place().block)
#define blockDim (emulator::place().block_size)
#define gridDim (emulator::place().grid_size)

// The standard library's headers would take longer to compile than most kernels do.
#define EMULATOR_MATH(name, parameters, ...)                                          \
  inline float name parameters(float) { return __builtin_##name##f(__VA_ARGS__); }    \
  inline float name##f parameters(float) { return __builtin_##name##f(__VA_ARGS__); } \
  inline double name parameters(double) { return __builtin_##name(__VA_ARGS__); }
#define EMULATOR_ONE(T) (T x)
#define EMULATOR_TWO(T) (T x, T y)
#define EMULATOR_THREE(T) (T x, T y, T z)
#define EMULATOR_EXPONENT(T) (T x, int y)
EMULATOR_MATH(fabs, EMULATOR_ONE, x)
EMULATOR_MATH(log, EMULATOR_ONE, x)
EMULATOR_MATH(sqrt, EMULATOR_ONE, x)
EMULATOR_MATH(exp, EMULATOR_ONE, x)
EMULATOR_MATH(expm1, EMULATOR_ONE, x)
EMULATOR_MATH(log1p, EMULATOR_ONE, x)
EMULATOR_MATH(log2, EMULATOR_ONE, x)
EMULATOR_MATH(log10, EMULATOR_ONE, x)
EMULATOR_MATH(sin, EMULATOR_ONE, x)
EMULATOR_MATH(cos, EMULATOR_ONE, x)
EMULATOR_MATH(tan, EMULATOR_ONE, x)
EMULATOR_MATH(asin, EMULATOR_ONE, x)
EMULATOR_MATH(acos, EMULATOR_ONE, x)
EMULATOR_MATH(atan, EMULATOR_ONE, x)
EMULATOR_MATH(sinh, EMULATOR_ONE, x)
EMULATOR_MATH(cosh, EMULATOR_ONE, x)
EMULATOR_MATH(tanh, EMULATOR_ONE, x)
EMULATOR_MATH(asinh, EMULATOR_ONE, x)
EMULATOR_MATH(acosh, EMULATOR_ONE, x)
EMULATOR_MATH(atanh, EMULATOR_ONE, x)
EMULATOR_MATH(rint, EMULATOR_ONE, x)
EMULATOR_MATH(ceil, EMULATOR_ONE, x)
EMULATOR_MATH(floor, EMULATOR_ONE, x)
EMULATOR_MATH(trunc, EMULATOR_ONE, x)
EMULATOR_MATH(atan2, EMULATOR_TWO, x, y)
EMULATOR_MATH(fmod, EMULATOR_TWO, x, y)
EMULATOR_MATH(nextafter, EMULATOR_TWO, x, y)
EMULATOR_MATH(pow, EMULATOR_TWO, x, y)
EMULATOR_MATH(copysign, EMULATOR_TWO, x, y)
EMULATOR_MATH(fmax, EMULATOR_TWO, x, y)
EMULATOR_MATH(hypot, EMULATOR_TWO, x, y)
EMULATOR_MATH(fma, EMULATOR_THREE, x, y, z)
EMULATOR_MATH(ldexp, EMULATOR_EXPONENT, x, y)

template <class Real>
Real rsqrt(Real x) {
  return 1 / sqrt(x);
}

inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline int __clz(unsigned x) { return __builtin_clz(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int max(int x, int y) { return x < y ? y : x; }

template <class T>
T __shfl_sync(unsigned, T x, int from_lane, int width = 32) {
  long long bits = 0;
  memcpy(&bits, &x, sizeof x);
  bits = emulator::shuffle(bits, (threadIdx.x % 32 & -width) + (from_lane & (width - 1)));
  memcpy(&x, &bits, sizeof x);
  return x;
}

template <class T>
T __shfl_xor_sync(unsigned lanes, T x, int lane_bits) {
  return __shfl_sync(lanes, x, threadIdx.x ^ lane_bits);
}

inline int __reduce_max_sync(unsigned lanes, int x) {
  for (int bit = 16; bit > 0; bit /= 2) x = max(x, __shfl_xor_sync(lanes, x, bit));
  return x;
}

inline unsigned __ballot_sync(unsigned, bool vote) { return emulator::ballot(vote); }
inline bool __any_sync(unsigned, bool vote) { return emulator::ballot(vote); }
inline void __syncwarp() { emulator::sync_warp(); }
inline void __syncthreads() { emulator::sync_block(false); }
inline bool __syncthreads_or(bool vote) { return emulator::sync_block(vote); }
inline bool __syncthreads_and(bool vote) { return !emulator::sync_block(!vote); }
inline void __threadfence() { asm volatile("" ::: "memory"); }
inline void __nanosleep(unsigned) { emulator::sleep(); }

inline int atomicAdd(int* x, int y) {
  return emulator::atomic(x, [](int old, int y, int) { return old + y; }, y, 0);
}

inline int atomicMax(int* x, int y) {
  return emulator::atomic(x, [](int old, int y, int) { return old < y ? y : old; }, y, 0);
}

inline int atomicMin(int* x, int y) {
  return emulator::atomic(x, [](int old, int y, int) { return y < old ? y : old; }, y, 0);
}

inline int atomicCAS(int* x, int expected, int y) {
  return emulator::atomic(x, [](int old, int e, int y) { return old == e ? y : old; }, expected, y);
}

// Follows a kernel's source, and gives the emulator its way in. The arguments lie in the host's
// memory, so their copies to the thread's stack are not checked.
#define EMULATOR_UNCHECKED __attribute__((no_sanitize("thread")))
#define EMULATOR_ENTRY(kernel)                                                       \
  template <class First, class Second>                                               \
  EMULATOR_UNCHECKED void unpack(void (*)(First, Second), void** arguments) {        \
    kernel(*static_cast<First*>(arguments[0]), *static_cast<Second*>(arguments[1])); \
  }                                                                                  \
  extern "C" __attribute__((visibility("hidden"))) char __ehdr_start, _end;          \
  extern "C" {                                                                       \
  __attribute__((visibility("default"))) emulator::Kernel emulated_kernel{           \
      [](void** arguments) { unpack(kernel, arguments); }, &__ehdr_start, &_end};    \
  }
