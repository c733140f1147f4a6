// Gaussian elimination with partial pivoting in one strip of the tile tier, from its diagonal down.
//
// Rows do not move. Each tracks the position that LAPACK's exchanges would give it. In a step, each
// warp posts its best row, and after one barrier all choose the same pivot among those.
#pragma once

#include "batchla/algorithms/strip/panel.cuh"
#include "batchla/algorithms/substitution/tiled.cuh"

namespace batchla::tiled {

template <class T, Spec S>
class StripElimination {
  using Work = Workspace<T, S>;
  using Row = typename Panel<T, S>::Row;
  static constexpr int kRows = Panel<T, S>::kRows;

 public:
  Panel<T, S> panel;
  int positions[kRows];  // Negative for padding.

  // Step k's exchange goes to `exchanges[k]`.
  BATCHLA_INLINE StripElimination(const Work& work, int first, int* exchanges)
      : panel(work, first), work_(work), first_(first), exchanges_(exchanges) {
    panel.each([&](int r, int i) { positions[r] = i < work.m() ? i : ~i; });
  }

  // This ends with a barrier.
  BATCHLA_INLINE void run() {
#pragma unroll 1
    for (int col = 0; col < S.cols && first_ + col < work_.steps(); col += kPanelWidth) {
      const int top = first_ + col, count = smaller(work_.steps() - top, kPanelWidth);
      panel.load(col);
      BATCHLA_UNROLL
      for (int k = 0; k < kPanelWidth; ++k) {
        if (k < count) eliminate(k, top + k);
      }
      panel.store(col);
      if (col + kPanelWidth == S.cols) break;
      solve_pivot_rows(col, count);
      panel.update_after(col, work_.corner(), [&](int r) { return positions[r] >= top + count; });
    }
    work_.group.sync();
  }

 private:
  // Sizes compare as their bits do, NaN too. Those of rows that cannot be pivots are negative.
  static BATCHLA_INLINE auto bits_of(T x) {
    if constexpr (sizeof(RealOf<T>) == 4) {
      return bit_cast<int>(magnitude(x)) & 0x7fffffff;
    } else {
      return bit_cast<int64>(magnitude(x)) & 0x7fffffffffffffff;
    }
  }

  // The largest size wins, and among equals the first position.
  struct Bid {
    decltype(bits_of(T())) size;
    int position;

    BATCHLA_INLINE bool take_if_better(Bid other) {
      const bool better =
          (other.size > size) | ((other.size == size) & (other.position < position));
      size = better ? other.size : size, position = better ? other.position : position;
      return better;
    }
  };

  struct Candidate {
    Row row;
    Bid bid;
  };

  // Whether the lane's bid is the warp's best. The leading bits mostly decide.
  BATCHLA_INLINE bool wins(Bid bid) const {
    const Group<S> group = work_.group;
    constexpr int kLeast = 1 << 31;
    const int leading = bid.size >> (8 * sizeof(bid.size) - 32);
    bool leads = leading == group.maximum(leading);
#pragma unroll 1
    for (int round = sizeof(bid.size) == 4; __popc(group.ballot(leads)) > 1; ++round) {
      const int key = round == 0 ? int(bid.size) ^ kLeast : -bid.position;
      leads &= key == group.maximum(leads ? key : kLeast);
    }
    return leads;
  }

  BATCHLA_INLINE void post_best_row(int k, int step) const {
    Bid best;
    panel.each([&](int r, int) {
      const bool competes = S.flags & kNoPivoting ? positions[r] == step : positions[r] >= step;
      const Bid own{bits_of(panel.x[r][k]) | -int(!competes), positions[r]};
      if (r == 0) best = own;
      best.take_if_better(own);
    });
    const bool posts = wins(best);
    Candidate& candidate = panel.template message<Candidate>(k, work_.warp());
    if (posts) candidate.bid = best;
    panel.each([&](int r, int) {
      if (posts && positions[r] == best.position) candidate.row = panel.x[r];
    });
  }

  BATCHLA_INLINE int best_warp(int k) const {
    const int last = panel.warps_at_work() - 1;
    const auto bid_of = [&](int warp) {
      return panel.template message<Candidate>(k, smaller(warp, last)).bid;
    };
    if constexpr (S.warps > 4) {
      Bid bid = bid_of(panel.lane);
      bid.size |= -int(panel.lane > last);
      return 31 - __clz(work_.group.ballot(wins(bid)));
    } else {
      int winner = 0;
      Bid best = bid_of(0);
      BATCHLA_UNROLL
      for (int warp = 1; warp < S.warps; ++warp)
        winner = best.take_if_better(bid_of(warp)) ? warp : winner;
      return winner;
    }
  }

  // In the panel's column k.
  BATCHLA_INLINE void eliminate(int k, int step) {
    if (panel.is_at_work()) post_best_row(k, step);
    work_.group.sync();
    if (!panel.is_at_work()) return;
    const Candidate& chosen = panel.template message<Candidate>(k, best_warp(k));
    const Row above = chosen.row;
    const int pivot = chosen.bid.position;
    const Divisor<T> divisor = pivot_divisor(above[k]);
    if (work_.warp() == 0 && panel.lane == 0) exchanges_[step] = pivot;
    panel.each([&](int r, int) {
      positions[r] = after_exchange(positions[r], step, pivot);
      Row& x = panel.x[r];
      const T quotient = divisor.finite(x[k]),
              multiplier = select(positions[r] > step, quotient, T(0));
      x[k] = select(positions[r] > step, quotient, x[k]);
      BATCHLA_UNROLL
      for (int j = k + 1; j < kPanelWidth; ++j) x[j] = minus_product(x[j], multiplier, above[j]);
    });
  }

  // Makes the rows of U that the panel's `count` pivots have in the later columns, and leaves a
  // copy of them in the corner. The panel's triangle of L goes below those.
  BATCHLA_INLINE void solve_pivot_rows(int col, int count) const {
    const Rows<T, S> corner = work_.corner();
    const Rows<T, S> triangle = corner.from(kPanelWidth);
    auto& rows = *work_.group.template shared<Run<int, kPanelWidth>>(Work::kLayout.diagonal);
    panel.each([&](int r, int i) {
      const unsigned k = positions[r] - first_ - col;
      if (k >= count) return;
      rows[k] = i;
      BATCHLA_UNROLL
      for (int j = 0; j < kPanelWidth; ++j) triangle(j, k) = panel.x[r][j];
    });
    work_.group.sync();
    const int j = col + kPanelWidth + panel.lane;
    if (work_.warp() == 0 && j < S.cols) {
      const Run<int, kPanelWidth> from = rows;
      T y[kPanelWidth];
      BATCHLA_UNROLL
      for (int k = 0; k < kPanelWidth; ++k) y[k] = work_.strip()(k < count ? from[k] : from[0], j);
      substitute_column<false>(
          y, triangle, [](T x) { return x; },
          [&](int k, T x) { return select(k < count, x, T(0)); });
      BATCHLA_UNROLL
      for (int k = 0; k < kPanelWidth; ++k) {
        corner(k, j) = y[k];
        if (k < count) work_.strip()(from[k], j) = y[k];
      }
    }
    work_.group.sync();
  }

  const Work& work_;
  const int first_;
  int* const exchanges_;
};

}  // namespace batchla::tiled
