// A = L L^H for a Hermitian positive definite A, and solves with L or with any triangular matrix,
// in the tile tier. See strip/workspace.cuh.
//
// A strip needs only the rows from its diagonal tile down. The rows above hold the part of L^H that
// its updates multiply by.
#pragma once

#include "batchla/algorithms/strip/panel.cuh"
#include "batchla/algorithms/strip/result.cuh"
#include "batchla/algorithms/substitution/tiled.cuh"
#include "batchla/math/root.hpp"

namespace batchla::tiled {

template <class T, Spec S>
class Cholesky {
  using Work = Workspace<T, S>;
  static constexpr int kTile = Work::kTile;

 public:
  static constexpr bool kTransposesResult = false;

  BATCHLA_INLINE explicit Cholesky(Work& work) : work_(work) {}

  BATCHLA_INLINE int factor() {
#pragma unroll 1
    for (int left = 0; left < work_.n(); left += kTile) {
      const bool stores_strip = S.task == kFactor && !result().splits_sectors();
      load_and_update(left);
      if (stores_strip) result().clear_strip(left, left);
      factor_strip(left);
      work_.keep(left, stores_strip ? left + kTile : left, 0);
      if (stores_strip) result().store_strip(left, left, work_.m());
      work_.group.sync();
      if (S.task == kFactor && !stores_strip)
        result().template store_rows<kTriangular>(left, left + kTile);
    }
    return work_.info();
  }

  BATCHLA_INLINE int adopt() {
    work_.keep_matrix();
    work_.note_zeros([&](int k) { return work_.factors()(k, k); });
    return work_.info();
  }

  // A good factor is there already.
  BATCHLA_INLINE void store_factors(int info) const {
    if (S.task == kFactor && info) result().fill_with_nan();
  }

  BATCHLA_INLINE int place_of_rhs(int i) const { return i; }
  BATCHLA_INLINE int place_of_solution(int i) const { return i; }

  BATCHLA_INLINE void solve(int left) const {
    constexpr bool kIsUpper = S.flags & kUpper, kIsUnit = S.flags & kUnitDiagonal;
    substitute<S.width, kIsUpper, kIsUnit>(work_, view<false>(work_.factors()), work_.n(),
                                           S.task == kInvert ? left : -1);
    if constexpr (S.flags & kHermitian) {
      substitute<S.width, true, false>(work_, view<true, true>(work_.factors()), work_.n());
    }
  }

 private:
  using Product = WarpProduct<T, S, kTile, kTile>;

  BATCHLA_INLINE Result<T, S> result() const { return {work_, kX}; }

  // The rows of L that lie beside the diagonal tile, in the order in which a product takes them.
  BATCHLA_INLINE auto rows_beside(int left) const {
    return view<false, true>(work_.factors(),
                             [left](int i) { return left + Product::column_at(i); });
  }

  BATCHLA_INLINE auto right_factor(int left, int step) const {
    const auto segments = reinterpret_cast<Run<T, kStepTerms>*>(work_.strip().data);
    return Stage<T, S, decltype(rows_beside(left))>{segments + step * kTile};
  }

  BATCHLA_INLINE void fetch_right_factor(int left) const {
    const int lane = work_.lane();
#pragma unroll 1
    for (int s = work_.margin / kStepTerms + work_.warp(); s < left / kStepTerms; s += S.warps) {
      right_factor(left, s).fetch(rows_beside(left), {0, s * kStepTerms}, lane);
    }
  }

  // The steps of all the tiles' products stand in one line, of which each warp takes an equal
  // share. Warps whose shares end within one tile take turns to subtract from it.
  BATCHLA_INLINE void load_and_update(int left) {
    const int margin = work_.margin;
    const int steps = larger(left - margin, 0) / kStepTerms, tiles = work_.tiles() - left / kTile;
    const int share = larger(ceil_div(tiles * steps, S.warps), 1);
    const int start = work_.warp() * share, count = smaller(share, tiles * steps - start);
    const int first_tile = start / larger(steps, 1), first_step = start - first_tile * steps;
    StepsAlongTiles ahead{
        {left + first_tile * kTile, margin + first_step * kStepTerms}, margin, left, kTile};
    StepsAlongTiles now = ahead;
    const auto stream =
        stream_of(work_, view<false>(work_.factors()), count, [&](int) { return ahead.take(); });
    fetch_right_factor(left);
    work_.load_matrix(left, left);
    if (left == 0) return;
    const int turns = ceil_div(steps - 1, share);
    int turn = 0;
#pragma unroll 1
    for (int s = 0; s < count;) {
      const int top = now.next.top, end = smaller(count, s + (left - now.next.left) / kStepTerms);
      Product product(work_.lane());
#pragma unroll 1
      for (; s < end; ++s) {
        stream.take(s, [&](auto stage) {
          product.add_by_columns(
              stage.pairs(), right_factor(left, unsigned(now.take().left) / kStepTerms).pairs());
        });
      }
#pragma unroll 1
      for (; turn * share * kStepTerms < now.next.left - margin; ++turn)
        work_.group.sync_anywhere();
      work_.strip().from(top).subtract(product);
    }
#pragma unroll 1
    for (; turn <= turns; ++turn) work_.group.sync_anywhere();
  }

  // It leaves zeros above the diagonal.
  BATCHLA_INLINE void factor_strip(int first) {
    Panel<T, S> panel(work_, first);
    const Rows<T, S> top{work_.stages(0)};
#pragma unroll 1
    for (int col = work_.margin_in(first); col < kTile && first + col < work_.n();
         col += kPanelWidth) {
      if (col == panel.prefetching_column()) work_.prefetch_after(first);
      const int below = first + col + kPanelWidth;
      if (panel.is_at_work()) {
        panel.load(col);
        factor_panel(panel, first + col, col);
        panel.each([&](int r, int i) {
          if (r > 0 || i < below || i >= first + kTile) return;
          BATCHLA_UNROLL
          for (int k = 0; k < kPanelWidth; ++k) top(k, i - first) = conjugate(panel.x[0][k]);
        });
      }
      work_.group.sync();
      panel.store(col);
      panel.update_after(
          col, top, [&](int r) { return panel.row(r) >= below && panel.row(r) < work_.rows(); });
      work_.group.sync();
    }
  }

  // Every warp factors the panel's top square for itself, with a lane for each row.
  BATCHLA_INLINE void factor_panel(Panel<T, S>& panel, int top, int col) {
    auto square = work_.strip().template run<kPanelWidth>(top + panel.lane % kPanelWidth, col);
    BATCHLA_UNROLL
    for (int k = 0; k < kPanelWidth; ++k) {
      const RealOf<T> pivot = work_.group.broadcast(real_part(square[k]), k);
      const Root<RealOf<T>> root(top + k < work_.n() ? pivot : 1);
      if (!(root.value > 0)) work_.note_failure(top + k);
      square[k] = root.divide(square[k]);
      panel.each([&](int r, int i) {
        const T on_or_above = i == top + k ? T(root.value) : T(0);
        panel.x[r][k] = r == 0 && i <= top + k ? on_or_above : root.divide(panel.x[r][k]);
      });
      BATCHLA_UNROLL
      for (int j = k + 1; j < kPanelWidth; ++j) {
        const T across = conjugate(work_.group.broadcast(square[k], j));
        square[j] = minus_product(square[j], square[k], across);
        panel.each([&](int r, int) {
          panel.x[r][j] = minus_product(panel.x[r][j], panel.x[r][k], across);
        });
      }
    }
  }

  Work& work_;
};

}  // namespace batchla::tiled
