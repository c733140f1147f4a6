// The blocks that work on one matrix together, along the grid's second dimension. A cooperative
// launch has them all resident at once, so they may wait for each other. Without kCooperative, or
// with one block, nothing here waits.
#pragma once

#include "batchla/simt/group.cuh"

namespace batchla::gpu {

template <Spec S>
class CooperatingBlocks {
  using G = Group<S>;

 public:
  BATCHLA_INLINE CooperatingBlocks(Group<S> group, const Call& call) : group_(group), call_(call) {}

  static BATCHLA_INLINE int size() { return S.flags & kCooperative ? gridDim.y : 1; }
  static BATCHLA_INLINE int rank() { return S.flags & kCooperative ? blockIdx.y : 0; }

  // A value passes through a channel once. Until then it has all its bits set.
  template <class T>
  BATCHLA_INLINE void send(int channel, T x) const {
    if constexpr (Traits<T>::kComplex) {
      send(2 * channel, x.re), send(2 * channel + 1, x.im);
    } else {
      channels<T>()[channel] = x == x ? x : not_a_number<T>();
    }
  }

  template <class T>
  BATCHLA_INLINE T receive(int channel, bool urgent) const {
    if constexpr (Traits<T>::kComplex) {
      return {receive<RealOf<T>>(2 * channel, urgent), receive<RealOf<T>>(2 * channel + 1, urgent)};
    } else {
      for (;; pause(urgent)) {
        const T x = channels<T>()[channel];
        if (leading_bits(x) != ~0u) return x;
      }
    }
  }

  // The whole block must call the rest. A block that awaits a token sees all that the block which
  // passed it had written.
  BATCHLA_INLINE void pass_token(int channel, int token) const {
    if (size() == 1) return;
    __syncthreads();
    if (group_.thread() == 0) __threadfence(), channels<int>()[channel] = token;
  }

  BATCHLA_INLINE void await_token(int channel, int token) const {
    if (size() == 1) return;
    if (group_.thread() == 0) {
      while (channels<int>()[channel] != token) pause(true);
      __threadfence();
    }
    __syncthreads();
  }

  // Of one value from each block. These are barriers too.
  template <class Number>
  BATCHLA_INLINE Number total(Number x) const {
    return reduce(x, [](Number p, Number q) { return p + q; });
  }

  // None may be negative.
  template <class Number>
  BATCHLA_INLINE Number largest(Number x) const {
    return reduce(x, [](Number p, Number q) { return larger(p, q); });
  }

  BATCHLA_INLINE bool any(bool vote) const { return largest<int>(vote); }

 private:
  // Many blocks that ask at full speed delay the one that is next.
  static BATCHLA_INLINE void pause(bool urgent) { __nanosleep(urgent ? 0 : 400); }

  BATCHLA_INLINE BarrierState& barrier() const {
    return *reinterpret_cast<BarrierState*>(call_.sync_memory +
                                            group_.first_matrix() * call_.sync_bytes);
  }

  template <class T>
  BATCHLA_INLINE volatile T* channels() const {
    return reinterpret_cast<T*>(&barrier() + 1);
  }

  // A block can be one barrier ahead of another, so the values alternate between two rows.
  template <class Number, class Combine>
  BATCHLA_INLINE Number reduce(Number x, Combine combine) const {
    if (size() == 1) return x;
    volatile BarrierState& box = barrier();
    const int round = (box.last_arrival + 1) / size();
    volatile double* const values = box.values[round % 2];
    __syncthreads();
    if (group_.thread() == 0) {
      values[rank()] = x;
      __threadfence();
      atomicAdd(&barrier().last_arrival, 1);
      while (box.last_arrival + 1 < (round + 1) * size()) pause(true);
      __threadfence();
    }
    __syncthreads();
    Number own = 0;
    for (int block = group_.lane(); block < size(); block += kWarp)
      own = combine(own, values[block]);
    return group_.template reduce<kWarp>(own, combine);
  }

  const Group<S> group_;
  const Call& call_;
};

// Deals the indices before `end` out to the threads of a team, or of all the cooperating blocks.
template <Spec S, class Visit>
BATCHLA_INLINE void deal_to_blocks(Group<S> group, int end, Visit visit) {
  const int blocks = CooperatingBlocks<S>::size(), rank = CooperatingBlocks<S>::rank();
  const int first = S.flags & kCooperative ? (group.warp() * blocks + rank) * kWarp + group.lane()
                                           : group.member();
#pragma unroll 1
  for (int i = first; i < end; i += Group<S>::kMembers * blocks) visit(i);
}

}  // namespace batchla::gpu
