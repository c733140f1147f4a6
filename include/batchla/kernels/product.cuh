// The entry point of the matrix product.
#pragma once

#include "batchla/algorithms/product/team.cuh"
#include "batchla/kernels/entry.cuh"
#include "batchla/simt/block_product.cuh"

namespace batchla::gpu {

// With kTiled, the grid's second dimension shares out the tiles of X.
template <class T, Spec S>
BATCHLA_INLINE void run_team_product(const Call& call) {
  const Group<S> group = own_group<S, ProductLayout>();
  if (group.live(call) == 0) return;
  if (blockIdx.y == 0) Position<S>(group, call).report(0);
  const team::Product<T, S> product(group, call);
  if constexpr (S.flags & kTiled) {
    const int down = ceil_div<int64>(call.operands[kX].rows, S.rows);
    const int across = ceil_div<int64>(call.operands[kX].cols, S.width);
#pragma unroll 1
    for (int tile = blockIdx.y; tile < down * across; tile += gridDim.y) {
      product.run(tile / across * S.rows, tile % across * S.width);
      group.sync();
    }
  } else {
    product.run();
  }
}

// The grid's first dimension shares out the matrices' tiles, so that those of one run together.
template <class T, Spec S>
BATCHLA_INLINE void run_block_product(const Call& call) {
  const Group<S> group = whole_block<S>();
  const Operand &a = call.operands[kA], &b = call.operands[kB];
  const int across = ceil_div(b.cols, S.cols), tiles = across * ceil_div(a.rows, S.rows);
  const BlockProduct<T, S> product(group);
#pragma unroll 1
  for (int64 job = blockIdx.x; job < call.count * tiles; job += gridDim.x) {
    const int64 index = job / tiles;
    const int tile = job - index * tiles, top = tile / across * S.rows,
              left = tile % across * S.cols;
    if (tile == 0 && group.thread() == 0) call.report(index, 0);
    product.template make<bool(S.flags & kColumnMajorA), !(S.flags & kColumnMajorB)>(
        {call.matrix<const T>(kA, index), a.rows, bool(a.layout_flags & kConjugated)},
        {call.matrix<const T>(kB, index).transposed(), b.cols, bool(b.layout_flags & kConjugated)},
        a.cols, top, left);
    const Strided<T> x = call.matrix<T>(kX, index).from(top, left);
    const bool by_rows = llabs(x.col_stride) <= llabs(x.row_stride);
#pragma unroll 4
    for (unsigned e = group.thread(); e < S.rows * S.cols; e += S.threads()) {
      const int i = by_rows ? e / S.cols : e % S.rows, j = by_rows ? e % S.cols : e / S.rows;
      if (top + i < a.rows && left + j < b.cols) x(i, j) = product(i, j);
    }
  }
}

template <class T, Spec S>
BATCHLA_INLINE void run_product(const Call& call, int) {
  if constexpr (S.tier == kBlockTier) {
    run_block_product<T, S>(call);
  } else {
    run_team_product<T, S>(call);
  }
}

BATCHLA_KERNEL(run_product, 0)

}  // namespace batchla::gpu
