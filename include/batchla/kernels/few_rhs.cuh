// The launch bounds of the block tier's solves from LU factors, Cholesky factors and triangles.
#pragma once

#include "batchla/algorithms/substitution/block_few_rhs.cuh"

namespace batchla::gpu {

// With one real right-hand side, it takes this many blocks to keep memory busy.
BATCHLA_INLINE constexpr int few_rhs_min_blocks(Spec s) {
  if (s.flags & kCooperative) return 1;
  return s.width > 1 || s.dtype >= kComplex64 ? 0 : s.dtype == kFloat32 ? 4 : 3;
}

}  // namespace batchla::gpu
