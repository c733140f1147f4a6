// The entry point of the QR family.
#pragma once

#include "batchla/algorithms/factorization/lane_solver.cuh"
#include "batchla/algorithms/qr/block.cuh"
#include "batchla/algorithms/qr/lane.hpp"
#include "batchla/algorithms/qr/slender.cuh"
#include "batchla/algorithms/qr/team.cuh"
#include "batchla/algorithms/qr/tiled.cuh"
#include "batchla/kernels/entry.cuh"
#include "batchla/kernels/factor_and_solve.cuh"
#include "batchla/kernels/tiled.cuh"

namespace batchla::gpu {

// In the block tier, `argument` is the number of columns that a block has room for.
template <class T, Spec S>
BATCHLA_INLINE void run_qr(const Call& call, int argument) {
  if constexpr (S.tier == kLaneTier) {
    factor_and_solve<T, S, LaneSolver<T, S, lane::Qr>>(own_group<S, FactorLayout>(), call);
  } else if constexpr (S.tier == kTeamTier) {
    factor_and_solve<T, S, team::Qr<T, S>>(own_group<S, FactorLayout>(), call);
  } else if constexpr (S.tier == kSlenderTier) {
    const Group<S> group = own_group<S, SlenderLayout>();
    if (group.live(call) > 0) team::SlenderQr<T, S>(group, call).run();
  } else if constexpr (S.tier == kTileTier) {
    run_tiled<T, S, tiled::Qr>(call);
  } else {
    block::Qr<T, S>(whole_block<S>(), call).run(argument);
  }
}

BATCHLA_KERNEL(run_qr, 0)

}  // namespace batchla::gpu
