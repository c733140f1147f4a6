// T X = B for a triangle T among the tile tier's factors, and a strip of right-hand sides.
//
// The warps take the strip's tiles in rounds. Each sums the products with the tiles that are solved
// already, and waits at a barrier for each tile of its own round that comes before its own. Then it
// substitutes in the diagonal tile, with a lane for each column.
#pragma once

#include "batchla/algorithms/strip/workspace.cuh"
#include "batchla/math/divisor.hpp"

namespace batchla::tiled {

// One thread's substitution. The triangle's column k is row k of `columns`, as `as_read` changes
// it, and `finish(k, y)` divides by the diagonal.
template <bool Upper, class T, Spec S, int N, class AsRead, class Finish>
BATCHLA_INLINE void substitute_column(T (&y)[N], Rows<T, S> columns, AsRead as_read,
                                      Finish finish) {
  constexpr int kRun = gpu::kAlignment / sizeof(T);
  BATCHLA_UNROLL
  for (int step = 0; step < N; ++step) {
    const int k = Upper ? N - 1 - step : step;
    y[k] = finish(k, y[k]);
    BATCHLA_UNROLL
    for (int first = 0; first < N; first += kRun) {
      if (Upper ? first >= k : first + kRun <= k + 1) continue;
      const Run<T, kRun> run = columns.template run<kRun>(k, first);
      BATCHLA_UNROLL
      for (int i = first; i < first + kRun; ++i) {
        if (Upper ? i < k : i > k) y[i] = minus_product(y[i], as_read(run[i - first]), y[k]);
      }
    }
  }
}

template <class T, Spec S, int Cols, bool Upper, bool Unit>
class Substitution {
  using Work = Workspace<T, S>;
  static constexpr int kTile = Work::kTile, kTileSteps = Work::kTileSteps;

 public:
  // Of the strip's first `tiles` tiles, so many are solved for, and the others only lose their
  // products with those. This ends with a barrier.
  template <class Triangle>
  static BATCHLA_INLINE void run(const Work& work, Triangle t, int tiles, int unknown) {
    const auto start = [&](int step) {
      return (Upper ? tiles * kTileSteps - 1 - step : step) * kStepTerms;
    };
#pragma unroll 1
    for (int first = 0; first < tiles; first += S.warps) {
      const int own = first + work.warp(), top = (Upper ? tiles - 1 - own : own) * kTile;
      const int known = own < tiles ? smaller(own, unknown) : 0;
      // The corner is free once the tile before this one is solved.
      const auto fetch_corner_after = [&](int solved) {
        if (solved == own && own < unknown)
          t.fetch_transposed(work.corner(), top, top, work.lane());
      };
      fetch_corner_after(first);
      if (known > 0) {
        WarpProduct<T, S, kTile, Cols> product(work.lane());
        product.add(known * kTileSteps, start, t.left_from(top), work.strip().right_of(product),
                    [&](unsigned step) {
                      if (S.warps == 1 || step % kTileSteps || step < first * kTileSteps) return;
                      work.group.sync_anywhere();
                      fetch_corner_after(step / kTileSteps + 1);
                    });
        work.strip().from(top).subtract(product);
      }
      if (own < unknown) solve_tile<Triangle>(work, top);
#pragma unroll 1
      for (int tile = larger(first, known); tile < smaller(first + S.warps, unknown); ++tile) {
        work.group.sync_anywhere();
      }
    }
    if (unknown < tiles) work.group.sync();
  }

 private:
  template <class Triangle>
  static BATCHLA_INLINE void solve_tile(const Work& work, int top) {
    const auto as_read = [](T x) { return Triangle::as_read(x); };
    const int lane = work.lane();
    Divisor<T>* const diagonal = work.group.template shared<Divisor<T>>(Work::kLayout.diagonal);
    intrinsics::wait_for_copies();
    __syncwarp();
    if constexpr (!Unit) {
      if (lane < kTile) diagonal[lane] = pivot_divisor(as_read(work.corner()(lane, lane)));
      __syncwarp();
    }
    if (lane >= Cols) return;
    const Rows<T, S> column = work.strip().from(top, lane);
    T y[kTile];
    BATCHLA_UNROLL
    for (int i = 0; i < kTile; ++i) y[i] = column(i, 0);
    substitute_column<Upper>(y, work.corner(), as_read,
                             [&](int k, T x) { return Unit ? x : diagonal[k](x); });
    BATCHLA_UNROLL
    for (int i = 0; i < kTile; ++i) column(i, 0) = y[i];
  }
};

// With a square triangle of this order.
template <int Cols, bool Upper, bool Unit, class T, Spec S, class Triangle>
BATCHLA_INLINE void substitute(const Workspace<T, S>& work, Triangle t, int order) {
  const int tiles = ceil_div<unsigned>(order, S.cols);
  Substitution<T, S, Cols, Upper, Unit>::run(work, t, tiles, tiles);
}

}  // namespace batchla::tiled
