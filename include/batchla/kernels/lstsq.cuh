// The entry point of least squares from R and Q^H B.
#pragma once

#include "batchla/algorithms/lstsq/lane.hpp"
#include "batchla/algorithms/lstsq/team.cuh"
#include "batchla/kernels/jacobi.cuh"
#include "batchla/kernels/lane_operands.cuh"

namespace batchla::gpu {

template <class T, Spec S>
BATCHLA_INLINE void run_lstsq(const Call& call, int) {
  if constexpr (S.tier == kLaneTier) {
    run_lanes<T, S>(call, [&](const auto& operands) {
      lane::LeastSquares<T, lane::Fixed<S.cols>, lane::Fixed<S.width>>({}, {}).run(operands, call,
                                                                                   S.flags);
    });
  } else {
    run_with_jacobi<T, S, team::LeastSquares>(call);
  }
}

BATCHLA_KERNEL(run_lstsq, jacobi_min_blocks(kSpec))

}  // namespace batchla::gpu
