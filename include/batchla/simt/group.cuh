// Where a thread stands in its team and its group, and how they talk.
#pragma once

#include "batchla/core/intrinsics.cuh"
#include "batchla/math/scalar.hpp"
#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

constexpr unsigned kAllLanes = 0xffffffff;

// Proves to the compiler that a whole warp agrees on x. Without that, every shuffle after a branch
// on x gets a second copy for a diverged warp.
BATCHLA_INLINE int uniform(int x) { return __shfl_sync(kAllLanes, x, 0); }

template <Spec S>
struct Group {
  static constexpr Layout kLayout{S};

  static BATCHLA_INLINE int index() { return S.groups == 1 ? 0 : threadIdx.x / kWarp; }
  static BATCHLA_INLINE unsigned thread() { return threadIdx.x % S.group_threads(); }
  static BATCHLA_INLINE int team() { return threadIdx.x % kWarp / S.lanes; }
  static BATCHLA_INLINE int lane() { return threadIdx.x % S.lanes; }
  static BATCHLA_INLINE int warp() { return thread() / kWarp; }

  // Its place among its team's threads.
  static constexpr int kMembers = S.lanes * S.warps;
  static BATCHLA_INLINE int member() { return threadIdx.x % kMembers; }

  static BATCHLA_INLINE int64 first_matrix() {
    return (int64(blockIdx.x) * S.groups + index()) * S.group_matrices();
  }

  // How many of the group's matrices exist.
  static BATCHLA_INLINE unsigned live(const Call& call) {
    const int count =
        larger<int64>(0, smaller<int64>(S.group_matrices(), call.count - first_matrix()));
    return S.groups == 1 ? count : uniform(count);
  }

  template <class T>
  static BATCHLA_INLINE T* shared(int offset) {
    return reinterpret_cast<T*>(intrinsics::shared_memory() + index() * kLayout.bytes + offset);
  }

  static BATCHLA_INLINE void sync() {
    if constexpr (S.warps > 1) {
      __syncthreads();
    } else {
      __syncwarp();
    }
  }

  // The functions below work within a team's lanes of one warp, and the whole warp must call them.

  // Only the low bits of `from_lane` count.
  template <class T>
  static BATCHLA_INLINE T broadcast(T x, int from_lane) {
    if constexpr (Traits<T>::kComplex) {
      return {broadcast(x.re, from_lane), broadcast(x.im, from_lane)};
    } else {
      return __shfl_sync(kAllLanes, x, from_lane, S.lanes);
    }
  }

  // Over `Width` neighbours, each of which gets the same bits if `combine` commutes.
  template <int Width, class T, class Combine>
  static BATCHLA_INLINE T reduce(T x, Combine combine) {
    BATCHLA_UNROLL
    for (int d = Width / 2; d > 0; d /= 2) x = combine(x, from_partner(x, d));
    return x;
  }

  template <int Width, class T>
  static BATCHLA_INLINE T sum(T x) {
    return reduce<Width>(x, [](T p, T q) { return p + q; });
  }

  static BATCHLA_INLINE unsigned ballot(bool vote) {
    const unsigned votes = __ballot_sync(kAllLanes, vote);
    return votes >> team() * S.lanes & kAllLanes >> (kWarp - S.lanes);
  }

  static BATCHLA_INLINE int maximum(int x) {
#if __CUDA_ARCH__ >= 800
    if constexpr (S.lanes == kWarp) return __reduce_max_sync(kAllLanes, x);
#endif
    return reduce<S.lanes>(x, [](int p, int q) { return max(p, q); });
  }

  // Over the whole team, and a barrier too.
  static BATCHLA_INLINE bool all(bool vote) {
    if constexpr (S.warps > 1) {
      return __syncthreads_and(vote);
    } else {
      __syncwarp();
      return ballot(!vote) == 0;
    }
  }

  template <class T>
  static BATCHLA_INLINE T from_partner(T x, int lane_bits) {
    if constexpr (Traits<T>::kComplex) {
      return {from_partner(x.re, lane_bits), from_partner(x.im, lane_bits)};
    } else {
      return __shfl_xor_sync(kAllLanes, x, lane_bits);
    }
  }
};

// A team's place in the batch. One past the batch's end may read the last matrix's operands.
template <Spec S>
struct Position {
  const Call& call;
  const int64 index = Group<S>::first_matrix() + Group<S>::team();
  const bool live = index < call.count;

  BATCHLA_INLINE explicit Position(const Call& call) : call(call) {}

  BATCHLA_INLINE bool leads() const { return live && Group<S>::member() == 0; }

  template <class T>
  BATCHLA_INLINE Strided<T> at(int slot) const {
    return call.matrix<T>(slot, smaller(index, call.count - 1));
  }

  BATCHLA_INLINE void report(int info) const {
    if (leads()) call.report(index, info);
  }

  BATCHLA_INLINE void set_rank(int rank) const {
    if (leads()) call.set_rank(index, rank);
  }
};

}  // namespace batchla::gpu
