// The entry point of the exponential and the polar decomposition.
#pragma once

#include "batchla/algorithms/polynomial/block.cuh"
#include "batchla/algorithms/polynomial/memory.hpp"
#include "batchla/algorithms/polynomial/team.cuh"
#include "batchla/kernels/lane_routine.cuh"
#include "batchla/routines/polynomial.cuh"

namespace batchla::gpu {

template <class T, Spec S>
BATCHLA_INLINE void run_lane_polynomial(const Call& call) {
  constexpr int kSecond = S.routine == kPolar            ? kPositive
                          : S.routine == kExpmDerivative ? kB
                                                         : kSlots;
  run_in_registers<T, S, kSecond>(call, [](const auto& a, auto& second, auto& x) {
    if constexpr (S.routine == kPolar) {
      return routines::polar<0>(a, x, second);
    } else {
      return routines::run_polynomial<S.routine>(a, second, x);
    }
  });
}

template <class T, Spec S>
BATCHLA_INLINE void run_polynomial(const Call& call, int) {
  if constexpr (S.tier == kLaneTier) {
    run_lane_polynomial<T, S>(call);
  } else if constexpr (S.tier == kTeamTier) {
    const Group<S> group = own_group<S, TeamAlgebraLayout>();
    if (group.live(call) == 0) return;
    team::Algebra<T, S> algebra(group, call);
    polynomial::run<S.routine>(algebra);
  } else if constexpr (S.tier == kBlockTier) {
    const int64 index = whole_block<S>().first_matrix();
    BlockWorkers<T, S> workers(whole_block<S>(), call);
    polynomial::InMemory<T, S.routine, BlockWorkers<T, S>> algebra(workers, call, index,
                                                                   &call.matrix<T>(kWork, index)());
    polynomial::run<S.routine>(algebra);
  } else {
    static_assert(kHasKernel<S>);
  }
}

BATCHLA_KERNEL(run_polynomial, kSpec.tier == kBlockTier ? 512 / kSpec.threads() : 0)

}  // namespace batchla::gpu
