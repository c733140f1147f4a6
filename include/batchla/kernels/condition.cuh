// The entry point of the condition estimate, alone or within a solve.
#pragma once

#include "batchla/algorithms/condition/lane.hpp"
#include "batchla/algorithms/condition/layout.hpp"
#include "batchla/algorithms/condition/team.cuh"
#include "batchla/algorithms/factorization/lane_solver.cuh"
#include "batchla/algorithms/lu/team.cuh"
#include "batchla/kernels/entry.cuh"
#include "batchla/kernels/factor_and_solve.cuh"

namespace batchla::gpu {

template <class T, Spec S>
struct ConditionedLane : LaneSolver<T, S, lane::Lu> {
  double least;
  RealOf<T> rcond;

  BATCHLA_INLINE ConditionedLane(Group<S> group, double least)
      : LaneSolver<T, S, lane::Lu>(group), least(least) {}

  BATCHLA_INLINE int factor() {
    const RealOf<T> size = lane::size_for_estimate(this->factors_.a);
    const int info = this->factors_.factor(0);
    rcond = lane::estimate_rcond(this->factors_, size, info);
    return judged(info, rcond, least, S.rows);
  }
};

// Only its first warp has the estimate.
template <class T, Spec S>
struct ConditionedTeam : team::Lu<T, S> {
  using Lu = team::Lu<T, S>;

  Group<S> group;
  double least;
  RealOf<T> rcond = 1;

  BATCHLA_INLINE ConditionedTeam(Group<S> group, double least)
      : Lu(group), group(group), least(least) {}

  BATCHLA_INLINE int factor() {
    const bool estimates = S.warps == 1 || uniform(group.warp()) == 0;
    const RealOf<T> size = estimates ? team::LuProbes<T, S>(group).size() : 0;
    const int info = Lu::factor();
    if constexpr (S.routine == kRcond) {
      Lu::write_factors(true), group.sync();
    } else {
      Lu::prepare_to_solve();
    }
    if (estimates) {
      team::LuProbes<T, S> probes(group);
      Estimator<T> estimator(probes, size);
      estimator.run(probes);
      rcond = estimator.rcond(S.rows, info);
    }
    const bool passes = group.all(!estimates || judged(info, rcond, least, S.rows) == info);
    return passes ? info : ill_conditioned(S.rows);
  }

  BATCHLA_INLINE void prepare_to_solve() const {}
};

template <class T, Spec Given>
BATCHLA_INLINE void run_conditioned(const Call& call, int) {
  constexpr Spec S = as_lu(Given);
  const Group<S> group = own_group<S, LuLayout>();
  if constexpr (S.tier == kLaneTier) {
    factor_and_solve<T, S, ConditionedLane<T, S>>(group, call, call.cutoff);
  } else if constexpr (S.tier == kTeamTier) {
    factor_and_solve<T, S, ConditionedTeam<T, S>>(group, call, call.cutoff);
  } else {
    static_assert(kHasKernel<S>);
  }
}

BATCHLA_KERNEL(run_conditioned, team::lu_min_blocks(as_lu(kSpec)))

}  // namespace batchla::gpu
