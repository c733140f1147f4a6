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

// As `start_copy`, but it writes zeros if the source does not exist. With `Around`, the 256 bytes
// around the source come to the L2 cache too.
template <bool Around = false, class T>
BATCHLA_INLINE void start_copy_or_clear(T& to, const T* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(&to);
#define BATCHLA_COPY(hint)                                                                 \
  asm volatile("cp.async.ca.shared.global" hint " [%0], [%1], %2, %3;"                     \
               :                                                                           \
               : "r"(address), "l"(from), "n"(sizeof(T)), "r"(exists ? int(sizeof(T)) : 0) \
               : "memory")
  if constexpr (Around) {
    BATCHLA_COPY(".L2::256B");
  } else {
    BATCHLA_COPY("");
  }
#undef BATCHLA_COPY
#else
  to = exists ? *from : T(0);
#endif
}

// As `start_copy_or_clear`, for 16 aligned bytes that pass by the L1 cache.
BATCHLA_INLINE void start_wide_copy(void* to, const void* from, bool exists = true) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
               "r"(exists ? 16 : 0)
               : "memory");
#else
  *static_cast<float4*>(to) = exists ? *static_cast<const float4*>(from) : float4();
#endif
}

// Makes a group of the thread's copies that are in none yet.
BATCHLA_INLINE void end_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all of the thread's groups but the last few.
template <int Pending>
BATCHLA_INLINE void wait_for_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

// Waits for the copies that this thread has started.
BATCHLA_INLINE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// The whole warp adds a product of 16 x 8 and 8 x 8 to 16 x 8 sums, from compute capability 9.0 on.
// Lane 4 q + t has the sums of the rows q and q + 8 in the columns 2 t and 2 t + 1, by rows. It has
// those rows of the left factor in the columns t and t + 4, by columns. Of the right factor, it has
// the rows t and t + 4 in column q.
BATCHLA_INLINE void add_fragment_product(double (&sums)[4], const double (&left)[4], double upper,
                                         double lower) {
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(left[0]), "d"(left[1]), "d"(left[2]), "d"(left[3]), "d"(upper), "d"(lower));
}

// The thread's lane. The compiler cannot tell that it is always the same, and so works out what
// follows from it where that is needed. In a long kernel it would otherwise spill those values.
BATCHLA_INLINE int lane_anew() {
  int lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(unsigned(lane) < 32);
  return lane;
}

// The block's barrier, which its warps need not reach through the same instruction.
BATCHLA_INLINE void sync_block_anywhere() { asm volatile("barrier.sync 0;" ::: "memory"); }

// A store to global memory, if it is `wanted`. With `Once`, its line is the first to leave the
// cache. The compiler would put a branch around each of those.
template <bool Once, class T>
BATCHLA_INLINE void store(T* to, T x, bool wanted = true) {
  unsigned words[4] = {};
  memcpy(words, &x, sizeof(T));
#define BATCHLA_STORE(operands)                                                          \
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; @p st.global.cs." operands "; }"   \
               :                                                                         \
               : "l"(to), "r"(int(wanted)), "r"(words[0]), "r"(words[1]), "r"(words[2]), \
                 "r"(words[3])                                                           \
               : "memory")
  if constexpr (!Once) {
    if (wanted) *to = x;
  } else if constexpr (sizeof(T) == 4) {
    BATCHLA_STORE("b32 [%0], %2");
  } else if constexpr (sizeof(T) == 8) {
    BATCHLA_STORE("v2.b32 [%0], {%2, %3}");
  } else {
    BATCHLA_STORE("v4.b32 [%0], {%2, %3, %4, %5}");
  }
#undef BATCHLA_STORE
}

// Starts to bring x's line to the L2 cache.
BATCHLA_INLINE void prefetch(const void* x) { asm volatile("prefetch.global.L2 [%0];" ::"l"(x)); }

}  // namespace batchla::intrinsics
