// The entry point of the backward passes that are one kernel.
#pragma once

#include "batchla/algorithms/gradients/lane.hpp"
#include "batchla/kernels/lane_operands.cuh"

namespace batchla::gpu {

template <class T, Spec S>
BATCHLA_INLINE void run_gradients(const Call& call, int) {
  static_assert(S.tier == kLaneTier);
  using Gradients = lane::Gradients<T, LaneOperands<T, S>, lane::Fixed<S.cols>>;
  run_lanes<T, S, true>(
      call, [&](const auto& operands) { Gradients(operands, {}).run(S.routine, call.cutoff); });
}

BATCHLA_KERNEL(run_gradients, 0)

}  // namespace batchla::gpu
