// The entry point of the Hermitian eigenproblem.
#pragma once

#include "batchla/algorithms/eigh/lane.hpp"
#include "batchla/algorithms/eigh/team.cuh"
#include "batchla/kernels/lane_operands.cuh"

namespace batchla::gpu {

template <class T, Spec S>
BATCHLA_INLINE void run_team_eigh(Group<S> group, const Call& call) {
  using Real = RealOf<T>;
  if (group.live(call) == 0) return;
  const Position<S> position(group, call);
  team::eigh_input<T, S>(group).fetch(call, kA);
  group.finish_copies();
  team::eigh<T, S>(group, position.live, [&](int info, auto column, auto value, auto found) {
    position.report(info);
    const auto values = position.template at<Real>(kValues);
    const auto vectors = position.template at<T>(kX);
    // A thread takes a column, so that each row is stored in the order of memory.
    group.deal(position.live ? S.cols : 0, [&](int j) {
      const int from = column(j);
      values(j) = info ? not_a_number<Real>() : value(from);
      if constexpr (S.flags & kVectors) {
#pragma unroll 4
        for (int i = 0; i < S.cols; ++i) vectors(i, j) = info ? not_a_number<T>() : found(i, from);
      }
    });
  });
}

template <class T, Spec S>
BATCHLA_INLINE void run_eigh(const Call& call, int) {
  if constexpr (S.tier == kLaneTier) {
    run_lanes<T, S>(call, [](const auto& operands) {
      lane::eigh<T>(operands, S.flags, lane::Fixed<S.cols>());
    });
  } else if constexpr (S.tier == kTeamTier) {
    run_team_eigh<T, S>(own_group<S, EighLayout>(), call);
  } else {
    static_assert(kHasKernel<S>);
  }
}

BATCHLA_KERNEL(run_eigh, 0)

}  // namespace batchla::gpu
