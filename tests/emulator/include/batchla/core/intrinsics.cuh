// Takes the place of batchla's header of this name, which holds all of its inline PTX.
#pragma once

#include "batchla/core/compiler.hpp"

namespace batchla::intrinsics {

template <class Real>
Real flushed(Real x) {
  return fabs(x) < (sizeof(Real) == 4 ? 0x1p-126 : 0x1p-1022) ? copysign(Real(0), x) : x;
}

// Of a double, the hardware estimates only the upper half.
template <class Real>
Real estimated(Real x) {
  if constexpr (sizeof(Real) == 8) x = bit_cast<double>(bit_cast<int64>(x) & -(1LL << 32));
  return flushed(x);
}

template <class Real>
Real estimate_reciprocal(Real x) {
  return estimated(1 / flushed(x));
}

template <class Real>
Real estimate_reciprocal_root(Real x) {
  return estimated(rsqrt(flushed(x)));
}

inline char* shared_memory() { return emulator::place().shared; }

template <class T>
void start_copy(T& to, const T& from, bool wanted = true) {
  if (wanted) emulator::start_copy(&to, &from, sizeof(T));
}

template <bool Around = false, class T>
void start_copy_or_clear(T& to, const T* from, bool exists) {
  if (exists) return start_copy(to, *from);
  to = T{};
}

inline void start_wide_copy(void* to, const void* from, bool exists = true) {
  if (exists) return emulator::start_copy(to, from, 16);
  for (int i = 0; i < 4; ++i) static_cast<int*>(to)[i] = 0;
}

inline void end_group() { emulator::end_group(); }

template <int Pending>
void wait_for_groups() {
  emulator::wait_for_groups(Pending);
}

inline void wait_for_copies() { end_group(), wait_for_groups<0>(); }

// The lanes lay out both factors on the first one's stack.
EMULATOR_UNCHECKED inline void add_fragment_product(double (&sums)[4], const double (&left)[4],
                                                    double upper, double lower) {
  struct Factors {
    double left[16][8], right[8][8];
  } own;
  Factors* const all = __shfl_sync(0, &own, 0);
  const int q = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  for (int e = 0; e < 4; ++e) all->left[q + e % 2 * 8][t + e / 2 * 4] = left[e];
  all->right[t][q] = upper, all->right[t + 4][q] = lower;
  emulator::ballot(false);
  for (int k = 0; k < 8; ++k) {
    for (int e = 0; e < 4; ++e) {
      sums[e] = fma(all->left[q + e / 2 * 8][k], all->right[k][2 * t + e % 2], sums[e]);
    }
  }
  emulator::ballot(false);
}

inline int lane_anew() { return threadIdx.x % 32; }

inline void sync_block_anywhere() { __syncthreads(); }

template <bool Once, class T>
void store(T* to, T x, bool wanted = true) {
  if (wanted) *to = x;
}

inline void prefetch(const void*) {}

}  // namespace batchla::intrinsics
