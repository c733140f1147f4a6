// The memory of a general eigenproblem.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla {

// A spare row and the matrix. With vectors, there are two more rows, and then Z.
BATCHLA_INLINE constexpr int64 eig_elements(int n, int flags) {
  return int64(n | 1) * (flags & kVectors ? 2 * n + 3 : n + 1);
}

namespace gpu {

// In the block tier, the matrices are in scratch memory.
struct EigLayout : Layout {
  int stride = 0, matrices = 0, reductions = 0;

  BATCHLA_INLINE constexpr explicit EigLayout(const Spec& s) {
    if (s.tier != kBlockTier)
      stride = s.lanes * (ceil_div<int>(eig_elements(s.rows, s.flags), s.lanes) | 1);
    matrices = take(s.group_matrices() * stride * itemsize(s.dtype));
    if (s.warps > 1) reductions = take(kReductionBytes);
  }
};

}  // namespace gpu
}  // namespace batchla
