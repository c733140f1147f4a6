// What the families that are built on one-sided Jacobi share.
#pragma once

#include "batchla/algorithms/jacobi/block.cuh"
#include "batchla/algorithms/jacobi/team.cuh"
#include "batchla/kernels/entry.cuh"

namespace batchla::gpu {

// Calls `Method<T, S, the tier's iteration>(group, call).run()`.
template <class T, Spec S, template <class, Spec, class> class Method>
BATCHLA_INLINE void run_with_jacobi(const Call& call) {
  if constexpr (S.tier == kTeamTier) {
    const Group<S> group = own_group<S, TeamJacobiLayout>();
    if (group.live(call) > 0) Method<T, S, team::Jacobi<T, S>>(group, call).run();
  } else {
    Method<T, S, block::Jacobi<T, S>>(whole_block<S>(), call).run();
  }
}

// A thread with a short part of a row leaves registers for a second block.
BATCHLA_INLINE constexpr int jacobi_min_blocks(Spec s) {
  return s.tier != kBlockTier ? 0 : carried_bytes(s) < 160 ? 2 : 1;
}

}  // namespace batchla::gpu
