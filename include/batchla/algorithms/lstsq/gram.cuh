// A bound on a large triangle's 2-norm that is much tighter than its Frobenius norm.
#pragma once

#include "batchla/math/reflector.hpp"
#include "batchla/simt/cooperative.cuh"

namespace batchla::block {

// Returns this thread's part of the squared Frobenius norm of R^H R, which is at least the fourth
// power of R's 2-norm. R is `scale` times the upper triangle of `r`. Each warp makes
// squares of that product, and keeps none.
template <class T, gpu::Spec S>
BATCHLA_INLINE RealOf<T> gram_squares(gpu::Group<S> group, Strided<T> r, int n, RealOf<T> scale) {
  constexpr int kSide = gpu::kWarp, kRows = 8, kCols = kSide / kRows, kDepth = 4;
  const int squares = ceil_div(n, kSide), row = group.lane() / kRows * kRows,
            col = group.lane() % kRows * kCols;
  RealOf<T> total = 0;
  gpu::deal_to_blocks<S>(group, squares * squares * kSide, [&](int e) {
    // Each row of squares starts at the diagonal, which spreads the work evenly.
    const int top = e / kSide / squares * kSide, left = top + e / kSide % squares * kSide;
    if (left >= n) return;
    const auto entry = [&](int k, int j) { return k <= j && j < n ? r(k, j) * scale : T(0); };
    T sums[kRows * kCols] = {};
#pragma unroll 1
    for (int first = 0; first < top + kSide; first += kDepth) {
      T down[kDepth], across[kDepth];
      BATCHLA_UNROLL
      for (int d = 0; d < kDepth; ++d) {
        down[d] = entry(first + d, top + group.lane()),
        across[d] = entry(first + d, left + group.lane());
      }
      BATCHLA_UNROLL
      for (int d = 0; d < kDepth; ++d) {
        T y[kCols];
        BATCHLA_UNROLL
        for (int j = 0; j < kCols; ++j) y[j] = group.broadcast(across[d], col + j);
        BATCHLA_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const T x = group.broadcast(down[d], row + i);
          BATCHLA_UNROLL
          for (int j = 0; j < kCols; ++j) {
            sums[i * kCols + j] = plus_inner(sums[i * kCols + j], x, y[j]);
          }
        }
      }
    }
    RealOf<T> own = 0;
    BATCHLA_UNROLL
    for (const T& sum : sums) own = plus_square(own, sum);
    total += left == top ? own : 2 * own;
  });
  return total;
}

}  // namespace batchla::block
