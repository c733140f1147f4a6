// Reductions across a *subgroup*: `splits` neighbouring threads, which are part of a warp or
// several warps.
#pragma once

#include "batchla/simt/group.cuh"

namespace batchla::gpu {

// The whole group must call each function.
template <Spec S>
class Subgroups {
 public:
  static constexpr int kThreads = S.threads(), kCount = kThreads / S.splits;

  // A reduction across warps takes `kReductionBytes` of the group's memory, from `offset` on.
  BATCHLA_INLINE Subgroups(Group<S> group, int offset) : group_(group.with_memory_at(offset)) {}

  BATCHLA_INLINE int index() const { return group_.template run<S.splits, kCount>(); }
  BATCHLA_INLINE int member() const { return group_.template place_in_run<S.splits>(); }

  // Over `Width` neighbours, each of which gets the same bits.
  template <int Width, class T, int N, class Combine>
  BATCHLA_INLINE void reduce(T (&x)[N], Combine combine) {
    if constexpr (Width > kWarp) {
      reduce_over_warps<Width / kWarp>(x, combine);
    } else {
      BATCHLA_UNROLL
      for (int c = 0; c < N; ++c) x[c] = group_.template reduce<Width>(x[c], combine);
    }
  }

  template <class T, int N>
  BATCHLA_INLINE void add_up(T (&x)[N]) {
    reduce<S.splits>(x, [](T p, T q) { return p + q; });
  }

  template <int Width = S.splits, class Real>
  BATCHLA_INLINE Real total(Real x) {
    Real one[] = {x};
    reduce<Width>(one, [](Real p, Real q) { return p + q; });
    return one[0];
  }

  template <int Width = S.splits, class Real>
  BATCHLA_INLINE Real largest(Real x) {
    Real one[] = {x};
    reduce<Width>(one, [](Real p, Real q) { return larger(p, q); });
    return one[0];
  }

 private:
  // Each value ends up in its own part of every warp, so that one shuffle serves all N of them.
  // With two buffers, one barrier is enough.
  template <int Warps, class T, int N, class Combine>
  BATCHLA_INLINE void reduce_over_warps(T (&x)[N], Combine combine) {
    constexpr int kPart = kWarp / N;
    static_assert(S.warps <= kPart && 2 * N * S.warps * sizeof(T) <= kReductionBytes);
    const T own = group_.reduce_in_parts(x, combine);
    T* const partial =
        group_.template shared<T>(buffer_ ^= kReductionBytes / 2) + group_.lane() / kPart * S.warps;
    if (group_.lane() % kPart == 0) partial[group_.warp()] = own;
    group_.sync();
    const int first = Warps == S.warps ? 0 : group_.warp() / Warps * Warps;
    const T all = group_.template reduce<Warps>(partial[first + group_.lane() % Warps], combine);
    BATCHLA_UNROLL
    for (int c = 0; c < N; ++c) x[c] = N == 1 ? all : group_.broadcast(all, c * kPart);
  }

  Group<S> group_;
  int buffer_ = 0;
};

}  // namespace batchla::gpu
