// The entry point of the triangular family.
#pragma once

#include "batchla/algorithms/substitution/block_many_rhs.cuh"
#include "batchla/kernels/triangle_solves.cuh"

namespace batchla::gpu {

template <class T, Spec S>
BATCHLA_INLINE void run_triangular(const Call& call, int argument) {
  if constexpr (S.routine == kSubstitute) {
    block::ManyRhs<T, S>(whole_block<S>(), call).run();
  } else {
    run_on_triangle<T, S>(call, argument);
  }
}

BATCHLA_INLINE constexpr int triangular_min_blocks(Spec s) {
  return s.tier == kBlockTier && s.task == kSolve ? few_rhs_min_blocks(s) : 0;
}

BATCHLA_KERNEL(run_triangular, triangular_min_blocks(kSpec))

}  // namespace batchla::gpu
