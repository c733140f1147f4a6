// The entry point of the tridiagonal and banded solves.
#pragma once

#include "batchla/algorithms/band/sweep.cuh"
#include "batchla/algorithms/band/tree.cuh"
#include "batchla/algorithms/band/wide.cuh"
#include "batchla/kernels/entry.cuh"

namespace batchla::gpu {

// In the tree tier, `argument` is the level's span, and is negative on the way down the tree.
template <class T, Spec S>
BATCHLA_INLINE void run_band(const Call& call, int argument) {
  if constexpr (S.tier == kLaneTier) {
    band::Sweep<T, S>(whole_block<S>(), call).run();
  } else if constexpr (S.tier == kTreeTier) {
    band::Tree<T, S>::run(call, larger(argument, -argument), argument > 0);
  } else if constexpr (S.tier == kBlockTier) {
    band::Wide<T, S>(whole_block<S>(), call).run();
  } else {
    static_assert(kHasKernel<S>);
  }
}

BATCHLA_KERNEL(run_band, 0)

}  // namespace batchla::gpu
