// The entry point of the Hermitian eigenproblems.
#pragma once

#include "batchla/algorithms/eigh/block_tridiagonal.cuh"
#include "batchla/algorithms/eigh/divide_and_conquer.cuh"
#include "batchla/algorithms/eigh/lane.hpp"
#include "batchla/algorithms/eigh/pencil.cuh"
#include "batchla/kernels/lane_routine.cuh"
#include "batchla/kernels/tiled.cuh"
#include "batchla/routines/functions.cuh"

namespace batchla::gpu {

// Solves the problem in the team's tile. `complete(info)` may change the vectors, and returns info.
template <class T, Spec S, class Complete>
BATCHLA_INLINE void solve_and_store(const Position<S>& position, Complete complete) {
  using Real = RealOf<T>;
  const Group<S> group = position.group;
  team::eigh<T, S>(group, position.live, [&](int info, auto column, auto value, auto found) {
    info = complete(info);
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
BATCHLA_INLINE void run_team_eigh(Group<S> group, const Call& call) {
  if (group.live(call) == 0) return;
  const Position<S> position(group, call);
  const auto fetch = [&](int slot) {
    team::eigh_input<T, S>(group).fetch(call, slot);
    group.finish_copies();
  };
  if constexpr (S.routine == kEigh) {
    fetch(kA);
    solve_and_store<T, S>(position, [](int info) { return info; });
  } else {
    fetch(kB);
    team::Pencil<T, S> pencil(group);
    fetch(kA);
    pencil.reduce();
    if constexpr (S.flags & kVectors) pencil.park(position.template at<T>(kX), position.live);
    solve_and_store<T, S>(position, [&](int info) {
      if constexpr (S.flags & kVectors)
        pencil.transform(position.template at<T>(kX), position.live);
      return pencil_info(pencil.info, S.cols, info);
    });
  }
}

template <class T, Spec S>
BATCHLA_INLINE void run_lane_pencil(const Call& call) {
  run_in_registers<T, S, kB>(call, [&](const auto& a, const auto& metric, auto& vectors) {
    routines::Matrix<RealOf<T>, S.cols> values;
    const int info = routines::generalized_eigh<S.flags>(a, metric, values, vectors);
    const Position<S> position(own_group<S, LaneLayout>(), call);
    if (position.live) routines::put(position.template at<RealOf<T>>(kValues), values);
    return info;
  });
}

// `argument` is how many of kTridiagonalize's tiles stay on chip.
template <class T, Spec S>
BATCHLA_INLINE void run_eigh(const Call& call, int argument) {
  if constexpr (S.tier == kLaneTier && S.routine == kGeneralizedEigh) {
    run_lane_pencil<T, S>(call);
  } else if constexpr (S.tier == kLaneTier) {
    run_lanes<T, S>(call, [](const auto& operands) {
      lane::eigh<T>(operands, S.flags, lane::Fixed<S.cols>());
    });
  } else if constexpr (S.tier == kTeamTier) {
    run_team_eigh<T, S>(own_group<S, EighLayout>(), call);
  } else if constexpr (S.routine == kTridiagonalize) {
    block::Tridiagonal<T, S>(whole_block<S>(), call, argument).run();
  } else if constexpr (S.routine == kTridiagonalEigh) {
    using Result = TypeOf<S.flags & kComplexResult ? complex_dtype(S.dtype) : S.dtype>;
    each_matrix<T, S>(call, [](auto& work) { tiled::DivideAndConquer<Result, S>(work).run(); });
  } else {
    static_assert(kHasKernel<S>);
  }
}

BATCHLA_KERNEL(run_eigh, team::blocks_beside_window(kSpec))

}  // namespace batchla::gpu
