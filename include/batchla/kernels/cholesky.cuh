// The entry point of the Cholesky family.
#pragma once

#include "batchla/kernels/triangle_solves.cuh"

namespace batchla::gpu {

BATCHLA_INLINE constexpr int cholesky_min_blocks(Spec s) {
  if (s.tier == kBlockTier) return few_rhs_min_blocks(s);
  if (s.tier != kTeamTier || s.dtype != kFloat32 || s.flags & kFactored) return 0;
  // A triangle of 8 x 16 elements just fits in 128 registers. Other bounds gain nothing.
  const int rows = ceil_div(s.rows, s.splits);
  const int columns = ceil_div(s.cols, s.lanes / s.splits * s.warps);
  return rows == 8 && columns > 14 ? kRegisterFile / 128 / s.threads() : 0;
}

BATCHLA_KERNEL(run_on_triangle, cholesky_min_blocks(kSpec))

}  // namespace batchla::gpu
