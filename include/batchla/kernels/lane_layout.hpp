// The shared memory through which lane_operands.cuh brings matrices to their threads.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// The first result takes the place of the matrix, unless it is larger. A second tile has
// kLstsq's right-hand sides. Outside least squares, a width asks for a square one.
struct LaneLayout : Layout {
  int matrix = 0, result = 0, second = 0;

  BATCHLA_INLINE constexpr explicit LaneLayout(const Spec& s) {
    const int item = itemsize(s.dtype);
    matrix = take(s.tile_bytes(s.rows, s.routine == kSharedSolve ? 1 : s.cols, item));
    if (s.flags & kComplete) result = take(s.tile_bytes(s.rows, s.width, item));
    if (s.routine == kLstsq) {
      second = take(s.tile_bytes(s.rows, s.width, item));
    } else if (s.width && s.routine != kTruncatedSolve) {
      second = take(s.tile_bytes(s.cols, s.cols, item));
    }
  }
};

}  // namespace batchla::gpu
