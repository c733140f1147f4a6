// The entry point of the LU family.
#pragma once

#include "batchla/algorithms/factorization/lane_solver.cuh"
#include "batchla/algorithms/lu/block_exchange.cuh"
#include "batchla/algorithms/lu/block_panel.cuh"
#include "batchla/algorithms/lu/block_repair.cuh"
#include "batchla/algorithms/lu/lane.hpp"
#include "batchla/algorithms/lu/team.cuh"
#include "batchla/algorithms/lu/tiled.cuh"
#include "batchla/kernels/entry.cuh"
#include "batchla/kernels/factor_and_solve.cuh"
#include "batchla/kernels/few_rhs.cuh"
#include "batchla/kernels/tiled.cuh"

namespace batchla::gpu {

// `argument` is the row at which kExchangeRows's panel starts, or whether kRepairLu verifies.
template <class T, Spec S>
BATCHLA_INLINE void run_lu(const Call& call, int argument) {
  if constexpr (S.tier == kLaneTier) {
    factor_and_solve<T, S, LaneSolver<T, S, lane::Lu>>(own_group<S, LuLayout>(), call);
  } else if constexpr (S.tier == kTeamTier) {
    factor_and_solve<T, S, team::Lu<T, S>>(own_group<S, LuLayout>(), call);
  } else if constexpr (S.tier == kTileTier) {
    run_tiled<T, S, tiled::Lu>(call);
  } else if constexpr (S.routine == kLuSolve) {
    block::FewRhs<T, S>(whole_block<S>(), call).run();
  } else if constexpr (S.routine == kLuFactor) {
    block::factor_panel<T, S>(whole_block<S>(), call);
  } else if constexpr (S.routine == kExchangeRows) {
    block::exchange_rows<T, S>(whole_block<S>(), call, argument);
  } else if constexpr (S.routine == kRepairLu) {
    repair_lu<T, S>(whole_block<S>(), call, argument);
  } else {
    static_assert(kHasKernel<S>);
  }
}

BATCHLA_KERNEL(run_lu, kSpec.tier == kBlockTier && kSpec.routine == kLuSolve
                           ? few_rhs_min_blocks(kSpec)
                           : team::lu_min_blocks(kSpec))

}  // namespace batchla::gpu
