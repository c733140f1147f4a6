// The shared memory of one-sided Jacobi, and of the least squares that is built on it.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// A thread's elements of one row and its right-hand sides, which move in aligned pieces.
BATCHLA_INLINE constexpr int carried_bytes(const Spec& s) {
  const int elements = ceil_div(s.cols, s.splits) + ceil_div(s.width, s.splits);
  return ceil_div(elements * itemsize(s.dtype), kAlignment) * kAlignment;
}

struct TeamJacobiLayout : Layout {
  int reductions = 0, matrix = 0, lengths = 0, rhs = 0, solutions = 0;

  BATCHLA_INLINE constexpr explicit TeamJacobiLayout(const Spec& s) {
    const int n = s.cols, item = itemsize(s.dtype);
    if (s.warps > 1) reductions = take(kReductionBytes);
    matrix = take(larger(s.tile_bytes(n, n, item), s.group_threads() * carried_bytes(s)));
    lengths = take(s.tile_bytes(n + 1, 1, itemsize(real_dtype(s.dtype))));
    if (s.width) rhs = take(s.tile_bytes(n, s.width, item));
    if (s.width) solutions = take(s.tile_bytes(n, s.width, item));
  }
};

struct BlockJacobiLayout : Layout {
  int reductions, visitors, lengths;

  BATCHLA_INLINE constexpr explicit BlockJacobiLayout(const Spec& s)
      : reductions(take(kReductionBytes)),
        visitors(take(s.threads() * carried_bytes(s))),
        lengths(take(2 * s.cols * itemsize(real_dtype(s.dtype)))) {}
};

}  // namespace batchla::gpu
