// The memory of the banded solves. A `Spec` has the diagonals below the main one as its rows, all
// beside it as its columns, and the rows of a chunk as its width. It has `rolled` buffers.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

struct SweepLayout : Layout {
  // With two buffers, X has one more line after them. Otherwise it takes B's place.
  int lines = 0, line_elements = 0, solution = 0, starts = 0, buffers = 0;

  BATCHLA_INLINE constexpr explicit SweepLayout(const Spec& s)
      : lines(s.cols + 2),
        line_elements(kWarp * (s.width | 1)),
        solution(s.rolled > 1 ? 2 * lines : lines - 1) {
    starts = take((lines + 1) * kWarp * sizeof(char*));
    buffers = take((solution + 1) * line_elements * itemsize(s.dtype));
  }
};

// The fronts that a warp's items have at the start of each chunk but the last.
BATCHLA_INLINE constexpr int64 checkpoint_elements(const Spec& s, int n) {
  return int64(ceil_div(n, s.width) - 1) * s.rows * (s.cols + 1) * kWarp;
}

// How many blocks of rows a thread of the tree tier joins.
constexpr int kFanIn = 8;

// Of an item, at the level whose blocks each stand for `span` of the matrix's own.
BATCHLA_INLINE constexpr int64 tree_threads(int width, int n, int64 span) {
  int64 threads = ceil_div(n, width * kFanIn);
  for (; span > 1; span /= kFanIn) threads = ceil_div<int64>(threads, kFanIn);
  return threads;
}

// An item's memory starts with the blocks that go up the tree. Then each level has what its
// separators' eliminations leave behind.
BATCHLA_INLINE constexpr int64 level_start(int width, int n, int64 span) {
  int64 start = tree_threads(width, n, 1) * width * (2 * width + 1);
  for (int64 lower = 1; lower < span; lower *= kFanIn) {
    start += tree_threads(width, n, lower) * (kFanIn - 1) * width * (3 * width + 1);
  }
  return start;
}

BATCHLA_INLINE constexpr int64 tree_elements(int width, int n) {
  return level_start(width, n, ceil_div(n, width));
}

}  // namespace batchla::gpu
