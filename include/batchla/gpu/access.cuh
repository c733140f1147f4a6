// Loads of single elements that C++ cannot express.
#pragma once

#include "group.cuh"

namespace batchla::gpu {

// An asynchronous copy takes no register, so a thread can have all of its loads in flight.
// Under a branch for `wanted`, each copy would work out shared memory's address again.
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

// Starts to bring x's line to the L2 cache.
BATCHLA_INLINE void prefetch(const void* x) { asm volatile("prefetch.global.L2 [%0];" ::"l"(x)); }

// The compiler may widen a plain load over neighbours that other threads are writing. That changes
// no result, but compute-sanitizer reports it as a race.
template <class T>
BATCHLA_INLINE T read_alone(const T& x) {
  if constexpr (sizeof(T) == 4) {
    return bit_cast<T, int>(reinterpret_cast<const volatile int&>(x));
  } else if constexpr (sizeof(T) == 8) {
    return bit_cast<T, int64>(reinterpret_cast<const volatile int64&>(x));
  } else {
    return x;
  }
}

template <Spec S>
BATCHLA_INLINE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  Group<S>::sync();
}

}  // namespace batchla::gpu
