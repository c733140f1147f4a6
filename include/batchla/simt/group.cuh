// The threads and the shared memory that an algorithm is handed, and how those threads talk.
#pragma once

#include "batchla/core/intrinsics.cuh"
#include "batchla/math/scalar.hpp"
#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kRegisterFile = 65536;  // Of an SM.

// Proves to the compiler that a whole warp agrees on x. Without that, every shuffle after a branch
// on x gets a second copy for a diverged warp.
BATCHLA_INLINE int uniform(int x) { return __shfl_sync(kAllLanes, x, 0); }

// One thread's view of its group. An algorithm learns where it runs only from this, and so one
// kernel can run several in turn, each in its own part of the memory. NVRTC does not always deduce
// `S` from a group, so name it in each call.
template <Spec S>
class Group {
 public:
  static constexpr int kMembers = S.lanes * S.warps;  // Of a team.

  // A block's groups take its threads, matrices and shared memory one after another. The running
  // thread's group has the memory from `memory` + its index times `stride` on.
  BATCHLA_INLINE Group(int memory, int stride) : memory_(memory), stride_(stride) {}

  // The same threads and matrices, for an algorithm whose memory starts `offset` bytes on.
  template <Spec Other = S>
  BATCHLA_INLINE Group<Other> with_memory_at(int offset) const {
    static_assert(Other.lanes == S.lanes && Other.warps == S.warps && Other.groups == S.groups);
    return {memory_ + offset, stride_};
  }

  BATCHLA_INLINE unsigned thread() const { return threadIdx.x % S.group_threads(); }
  BATCHLA_INLINE int team() const { return threadIdx.x % kWarp / S.lanes; }
  BATCHLA_INLINE int lane() const { return threadIdx.x % S.lanes; }
  BATCHLA_INLINE int warp() const { return thread() / kWarp; }
  BATCHLA_INLINE int member() const { return threadIdx.x % kMembers; }

  // With the threads cut into runs of `Width`: its place in its run, and which of `Runs` that is.
  template <int Width>
  BATCHLA_INLINE unsigned place_in_run() const {
    return threadIdx.x % Width;
  }
  template <int Width, int Runs>
  BATCHLA_INLINE unsigned run() const {
    return threadIdx.x / Width % Runs;
  }

  BATCHLA_INLINE int64 first_matrix() const {
    return (int64(blockIdx.x) * S.groups + index()) * S.group_matrices();
  }

  // How many of the group's matrices exist.
  BATCHLA_INLINE unsigned live(const Call& call) const {
    const int count =
        larger<int64>(0, smaller<int64>(S.group_matrices(), call.count - first_matrix()));
    return S.groups == 1 ? count : uniform(count);
  }

  template <class T>
  BATCHLA_INLINE T* shared(int offset) const {
    return reinterpret_cast<T*>(intrinsics::shared_memory() + index() * stride_ +
                                (memory_ + offset));
  }

  // Deals the indices before `end` out to the team.
  template <class Visit>
  BATCHLA_INLINE void deal(int end, Visit visit) const {
#pragma unroll 1
    for (int i = member(); i < end; i += kMembers) visit(i);
  }

  static BATCHLA_INLINE void sync() {
    if constexpr (S.warps > 1) {
      __syncthreads();
    } else {
      __syncwarp();
    }
  }

  // As `sync`, for warps that come to the barrier at different places in the code.
  static BATCHLA_INLINE void sync_anywhere() {
    if constexpr (S.warps > 1) {
      intrinsics::sync_block_anywhere();
    } else {
      __syncwarp();
    }
  }

  // Waits until the copies that the whole group has started are done.
  static BATCHLA_INLINE void finish_copies() {
    intrinsics::wait_for_copies();
    sync();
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

  // Over the lanes that differ only in the bits from `High` down to `Low`, for N values at the
  // price of few more shuffles than one. A lane gets the result for the x that its highest bits
  // count.
  template <int High = kWarp / 2, int Low = 1, class T, int N, class Combine>
  BATCHLA_INLINE T reduce_in_parts(T (&x)[N], Combine combine) const {
    BATCHLA_UNROLL
    for (int bit = High, half = N / 2; bit >= Low; bit /= 2, half /= 2) {
      if (half == 0) x[0] = combine(x[0], from_partner(x[0], bit));
      BATCHLA_UNROLL
      for (int c = 0; c < N / 2; ++c) {
        if (c >= half) continue;
        swap_if(bool(lane() & bit), x[c], x[c + half]);
        x[c] = combine(x[c], from_partner(x[c + half], bit));
      }
    }
    return x[0];
  }

  template <int Width, class T>
  static BATCHLA_INLINE T sum(T x) {
    return reduce<Width>(x, [](T p, T q) { return p + q; });
  }

  BATCHLA_INLINE unsigned ballot(bool vote) const {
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
  BATCHLA_INLINE bool all(bool vote) const {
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

 private:
  static BATCHLA_INLINE int index() { return S.groups == 1 ? 0 : threadIdx.x / kWarp; }

  // Only constants are kept. With the thread's index or a pointer here, kernels take up to a
  // quarter more registers.
  int memory_, stride_;
};

// A team's place in the batch. One past the batch's end may read the last matrix's operands.
template <Spec S>
struct Position {
  const Call& call;
  const Group<S> group;
  const int64 index = group.first_matrix() + group.team();
  const bool live = index < call.count;

  BATCHLA_INLINE Position(Group<S> group, const Call& call) : call(call), group(group) {}

  BATCHLA_INLINE bool leads() const { return live && group.member() == 0; }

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
