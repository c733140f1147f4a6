// The memory of the banded solves. A `Spec` has the diagonals below the main one as its rows, all
// beside it as its columns, and the rows of a chunk as its width. It has `rolled` buffers.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

struct SweepLayout : Layout {
  // With two buffers, X has a line of its own, and otherwise takes B's place.
  int lines = 0, line_elements = 0, starts = 0, buffers = 0;

  BATCHLA_INLINE constexpr explicit SweepLayout(const Spec& s)
      : lines(s.cols + 1 + s.rolled), line_elements(kWarp * (s.width | 1)) {
    starts = take((s.cols + 3) * kWarp * sizeof(char*));
    buffers = take(s.rolled * lines * line_elements * itemsize(s.dtype));
  }
};

// The fronts that a warp's items have at the start of each chunk but the last.
BATCHLA_INLINE constexpr int64 checkpoint_elements(const Spec& s, int n) {
  return int64(ceil_div(n, s.width) - 1) * s.rows * (s.cols + 1) * kWarp;
}

// How many blocks of rows a thread of the tree tier joins.
constexpr int kFanIn = 8;

// For one item: what each separator's elimination leaves behind, and then what goes up the tree.
BATCHLA_INLINE constexpr int64 separator_elements(int width, int n) {
  return int64(ceil_div(n, width)) * width * (3 * width + 1);
}

BATCHLA_INLINE constexpr int64 tree_elements(int width, int n) {
  return separator_elements(width, n) +
         int64(ceil_div(n, width * kFanIn)) * width * (2 * width + 1);
}

}  // namespace batchla::gpu
