// The GPU's instructions that CUDA C++ has no function for. All inline PTX is in this file.
#pragma once

#include "batchla/core/compiler.hpp"

namespace batchla::intrinsics {

// Estimates with about 23 bits for a float, and 20 for a double. They flush subnormal numbers.

BATCHLA_INLINE float estimate_reciprocal(float x) {
  float r;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
  return r;
}

BATCHLA_INLINE double estimate_reciprocal(double x) {
  double r;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(x));
  return r;
}

BATCHLA_INLINE float estimate_reciprocal_root(float x) {
  float r;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
  return r;
}

BATCHLA_INLINE double estimate_reciprocal_root(double x) {
  double r;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(x));
  return r;
}

// The start of the block's dynamic shared memory, aligned for the widest element.
BATCHLA_INLINE char* shared_memory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}

// Starts a copy from global to shared memory. It takes no register, so a thread can have all of
// its loads in flight. `wanted` is a predicate, because under a branch each copy would work out
// shared memory's address again.
template <class T>
BATCHLA_INLINE void start_copy(T& to, const T& from, bool wanted = true) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(&to);
  asm volatile(
      "{ .reg .pred p; setp.ne.s32 p, %3, 0;"
      "@p cp.async.ca.shared.global [%0], [%1], %2; }"
      :
      : "r"(address), "l"(&from), "n"(sizeof(T)), "r"(int(wanted))
      : "memory");
#else
  if (wanted) to = from;
#endif
}

// Waits for the copies that this thread has started.
BATCHLA_INLINE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Starts to bring x's line to the L2 cache.
BATCHLA_INLINE void prefetch(const void* x) { asm volatile("prefetch.global.L2 [%0];" ::"l"(x)); }

}  // namespace batchla::intrinsics
