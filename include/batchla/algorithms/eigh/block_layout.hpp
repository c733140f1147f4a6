// The memory of the Hermitian eigenproblem's kernels for matrices that no team can hold.
#pragma once

#include "batchla/algorithms/strip/layout.hpp"

namespace batchla::gpu {

// The side of the tiles that the reduction to tridiagonal form works on.
constexpr int kReducedTile = 32;

// After these come three vectors, one more for each warp, and then the tiles that stay on chip.
struct ReductionLayout : Layout {
  int reductions, heads;

  BATCHLA_INLINE constexpr ReductionLayout()
      : reductions(take(kReductionBytes)), heads(take(2 * kAlignment)) {}
};

BATCHLA_INLINE constexpr int reduction_bytes(const Spec& s, int n, int tiles) {
  const int items = (3 + s.warps) * ceil_div(n, kReducedTile) * kReducedTile;
  return ReductionLayout().bytes +
         (items + tiles * kReducedTile * kReducedTile) * itemsize(s.dtype);
}

// Divide and conquer joins its tiles in this many levels.
BATCHLA_INLINE constexpr int tile_levels(int tiles) {
  int levels = 0;
  while (1 << levels < tiles) ++levels;
  return levels;
}

// Its scratch memory has the vectors of the last two levels before the whole, in so many columns.
// One tile's width more holds the rotations of the deflation.
BATCHLA_INLINE constexpr int level_columns(const Spec& s, int n, int below_whole) {
  return ceil_div(ceil_div(n, s.cols), 1 << below_whole) * s.cols;
}

BATCHLA_INLINE constexpr int merge_columns(const Spec& s, int n) {
  return level_columns(s, n, 1) + level_columns(s, n, 2) + s.cols;
}

}  // namespace batchla::gpu
