// The team of an algorithm that works in memory. See math/solo.hpp.
#pragma once

#include "batchla/math/solo.hpp"
#include "batchla/simt/subgroups.cuh"

namespace batchla::gpu {

// The `Spec` has as many splits as the team has members.
template <Spec S>
struct Members : Subgroups<S> {
  static constexpr int kMembers = S.splits;

  using Subgroups<S>::Subgroups;

  static BATCHLA_INLINE void sync() {
    if constexpr (kMembers > 1) Group<S>::sync();
  }

  static BATCHLA_INLINE bool any_peer(bool vote) {
    return S.warps > 1 ? vote : __any_sync(kAllLanes, vote);
  }

  static BATCHLA_INLINE int highest(int index) {
    return S.warps > 1 ? index : Group<whole_warp()>::maximum(index);
  }

 private:
  static BATCHLA_INLINE constexpr Spec whole_warp() {
    Spec s = S;
    s.lanes = kWarp;
    return s;
  }
};

}  // namespace batchla::gpu
