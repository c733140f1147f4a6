// What the Cholesky and triangular families share, since a triangle is its own factor.
#pragma once

#include "batchla/algorithms/cholesky/lane.hpp"
#include "batchla/algorithms/cholesky/team.cuh"
#include "batchla/algorithms/cholesky/tiled.cuh"
#include "batchla/algorithms/factorization/lane_solver.cuh"
#include "batchla/kernels/entry.cuh"
#include "batchla/kernels/factor_and_solve.cuh"
#include "batchla/kernels/few_rhs.cuh"
#include "batchla/kernels/tiled.cuh"

namespace batchla::gpu {

template <class T, Spec S>
BATCHLA_INLINE void run_on_triangle(const Call& call, int) {
  if constexpr (S.tier == kLaneTier) {
    factor_and_solve<T, S, LaneSolver<T, S, lane::Cholesky>>(own_group<S, FactorLayout>(), call);
  } else if constexpr (S.tier == kTeamTier) {
    factor_and_solve<T, S, team::Cholesky<T, S>>(own_group<S, FactorLayout>(), call);
  } else if constexpr (S.tier == kTileTier) {
    run_tiled<T, S, tiled::Cholesky>(call);
  } else if constexpr (S.task == kSolve) {
    block::FewRhs<T, S>(whole_block<S>(), call).run();
  } else {
    static_assert(kHasKernel<S>);
  }
}

}  // namespace batchla::gpu
