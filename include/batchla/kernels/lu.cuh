// The entry point of the LU family.
#pragma once

#include "batchla/algorithms/factorization/lane_solver.cuh"
#include "batchla/algorithms/lu/block_exchange.cuh"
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
  } else if constexpr (S.routine == kExchangeRows) {
    block::exchange_rows<T, S>(whole_block<S>(), call, argument);
  } else if constexpr (S.routine == kRepairLu) {
    repair_lu<T, S>(whole_block<S>(), call, argument);
  } else {
    static_assert(kHasKernel<S>);
  }
}

// Left alone, the compiler spends registers on the short stretches around a team's elimination,
// and fewer teams fit on an SM.
BATCHLA_INLINE constexpr int lu_min_blocks(Spec s) {
  constexpr int kSchedulers = 4, kGranule = 8;
  if (s.tier == kBlockTier && s.routine == kLuSolve) return few_rhs_min_blocks(s);
  if (s.tier != kTeamTier) return 0;
  const int columns = ceil_div(s.cols, s.warps);
  const int held = (s.rows_per_lane() + 1) * (columns + 2) * itemsize(s.dtype) / 4;
  const int working = inverts_by_elimination(s) && s.warps > 1 ? 32 : 12;
  const int registers = ceil_div(held + working, kGranule) * kGranule;
  const int warps = kRegisterFile / kSchedulers / (kWarp * registers) * kSchedulers;
  return larger(smaller(warps, 32) * kWarp / s.threads(), 1);
}

BATCHLA_KERNEL(run_lu, lu_min_blocks(kSpec))

}  // namespace batchla::gpu
