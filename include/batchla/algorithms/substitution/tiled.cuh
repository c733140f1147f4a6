// T X = B for a triangle T among the tile tier's factors, and a strip of right-hand sides.
//
// The warps take the strip's tiles in rounds, and each sums its tile's products with the rows that
// are solved. A tile is solved eight rows at a time, with a lane for each column. A barrier then
// lets the warps with later tiles of that round take the same step.
#pragma once

#include "batchla/algorithms/strip/stream.cuh"
#include "batchla/math/divisor.hpp"

namespace batchla::tiled {

// One thread's substitution with the triangle `entry(i, k)`. `finish(k, y)` divides by its
// diagonal.
template <bool Upper, class T, int N, class Entry, class Finish>
BATCHLA_INLINE void substitute_column(T (&y)[N], Entry entry, Finish finish) {
  BATCHLA_UNROLL
  for (int step = 0; step < N; ++step) {
    const int k = Upper ? N - 1 - step : step;
    y[k] = finish(k, y[k]);
    BATCHLA_UNROLL
    for (int i = 0; i < N; ++i) {
      if (Upper ? i < k : i > k) y[i] = minus_product(y[i], entry(i, k), y[k]);
    }
  }
}

template <class T, Spec S, int Cols, bool Upper, bool Unit>
class Substitution {
  using Work = Workspace<T, S>;
  static constexpr int kTile = Work::kTile, kTileSteps = Work::kTileSteps;

 public:
  // Of the strip's first `tiles` tiles, so many are solved for, and the others only lose their
  // products with those. The first `zeros` are zero. This ends with a barrier.
  template <class Triangle>
  static BATCHLA_INLINE void run(const Work& work, Triangle t, int tiles, int unknown,
                                 int zeros = 0) {
    const int margin = unsigned(work.margin) / kStepTerms;
    const int start = larger(zeros * kTileSteps, Upper ? 0 : margin);
    const int stop = unknown * kTileSteps - (Upper ? margin : 0);
#pragma unroll 1
    for (int first = zeros; first < tiles; first += S.warps) {
      const int own = first + work.warp();
      if (own < tiles) take_tile(work, t, tiles, first, own, start, stop);
      const int done = larger((own < tiles ? own + 1 : first) * kTileSteps, start);
      const int end = smaller((first + S.warps) * kTileSteps, stop);
#pragma unroll 1
      for (int s = done; s < end; ++s) work.group.sync_anywhere();
    }
    if (unknown < tiles) work.group.sync();
  }

 private:
  // Tiles and steps are counted in the order of the solution. The round starts with tile `first`.
  // Only the steps from `start` to before `stop` are taken.
  template <class Triangle>
  static BATCHLA_INLINE void take_tile(const Work& work, Triangle t, int tiles, int first, int own,
                                       int start, int stop) {
    const int top = (Upper ? tiles - 1 - own : own) * kTile;
    const int known = smaller(own * kTileSteps, stop) - start;
    const int count = smaller((own + 1) * kTileSteps, stop) - start;
    const auto where = [&](int s) {
      return Step{top, (Upper ? tiles * kTileSteps - 1 - start - s : start + s) * kStepTerms};
    };
    const auto stream = stream_of(work, t, count, where);
    const Rows<T, S> strip = work.strip();
    WarpProduct<T, S, kTile, Cols> product(work.lane());
#pragma unroll 1
    for (int s = 0; s < known; ++s) {
      stream.take(s, [&](auto stage) {
        if (S.warps > 1 && start + s >= first * kTileSteps) work.group.sync_anywhere();
        product.add(stage.pairs(), strip.from(where(s).left).right_of(product));
      });
    }
    if (known == count) return strip.from(top).subtract(product);
    BATCHLA_UNROLL
    for (int s = 0; s < kTileSteps; ++s) {
      if (Upper ? known + s >= count : known + s < 0) continue;
      const int row = (Upper ? kTileSteps - 1 - s : s) * kStepTerms;
      strip.from(top).subtract(product, row, row + kStepTerms);
      stream.take(known + s, [&](auto stage) {
        solve_rows(strip.from(top + row), work.lane(),
                   [&](int i, int k) { return stage(row + i, k); });
        work.group.sync_anywhere();
        if (s + 1 == kTileSteps) return;
        product.add(stage.pairs(), strip.from(top + row).right_of(product),
                    Upper ? 0 : row + kStepTerms, Upper ? row : kTile);
      });
    }
  }

  template <class Entry>
  static BATCHLA_INLINE void solve_rows(Rows<T, S> rows, unsigned lane, Entry entry) {
    if (lane >= Cols) return;
    T y[kStepTerms];
    BATCHLA_UNROLL
    for (int i = 0; i < kStepTerms; ++i) y[i] = rows(i, lane);
    substitute_column<Upper>(y, entry,
                             [&](int k, T x) { return Unit ? x : pivot_divisor(entry(k, k))(x); });
    BATCHLA_UNROLL
    for (int i = 0; i < kStepTerms; ++i) rows(i, lane) = y[i];
  }
};

// With a square triangle of this order. The strip may be the identity's, from the column `left` on.
template <int Cols, bool Upper, bool Unit, class T, Spec S, class Triangle>
BATCHLA_INLINE void substitute(const Workspace<T, S>& work, Triangle t, int order, int left = -1) {
  const int tiles = ceil_div<unsigned>(order, S.cols);
  Substitution<T, S, Cols, Upper, Unit>::run(work, t, tiles, tiles,
                                             left < 0 ? 0
                                             : Upper  ? tiles - 1 - left / S.cols
                                                      : left / S.cols);
}

}  // namespace batchla::tiled
