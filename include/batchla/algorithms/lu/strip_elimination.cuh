// Gaussian elimination with partial pivoting in one strip of the tile tier, from its diagonal down.
//
// Rows do not move. Each tracks the position that LAPACK's exchanges would give it. In a step, each
// warp posts its best row, and after one barrier all choose the same pivot among those. A panel's
// steps past the matrix's last one work on padding, and exchange nothing.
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
  int positions[kRows];

  // Step k's exchange goes to `exchanges[k]`.
  BATCHLA_INLINE StripElimination(const Work& work, int first, int* exchanges)
      : panel(work, first), work_(work), first_(first), exchanges_(exchanges) {
    panel.each([&](int r, int i) { positions[r] = i; });
  }

  // This ends with a barrier.
  BATCHLA_INLINE void run() {
    if (!panel.is_at_work() && panel.lane < 2) {
      panel.template message<Candidate>(panel.lane, work_.warp()).bid = {-1, 0};
    }
#pragma unroll 1
    for (int col = work_.margin_in(first_); col < S.cols && first_ + col < work_.steps();
         col += kPanelWidth) {
      const int top = first_ + col;
      if (col == panel.prefetching_column()) work_.prefetch_after(first_);
      if (panel.is_at_work()) {
        panel.load(col);
        BATCHLA_UNROLL
        for (int k = 0; k < kPanelWidth; ++k) eliminate(k, top + k);
        panel.store(col);
      } else {
        panel.wait_for(kPanelWidth);
      }
      if (col + kPanelWidth == S.cols) break;
      solve_pivot_rows(col);
      panel.update_after(col, pivot_rows(), [&](int r) {
        return positions[r] >= top + kPanelWidth && positions[r] < work_.m();
      });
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
    const unsigned rivals = S.flags & kNoPivoting || step >= work_.steps() ? 1 : work_.m() - step;
    Bid best;
    panel.each([&](int r, int) {
      const bool competes = unsigned(positions[r] - step) < rivals;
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
    const auto bid_of = [&](int warp) { return panel.template message<Candidate>(k, warp).bid; };
    if constexpr (S.warps > 4) {
      Bid bid = bid_of(smaller(panel.lane, S.warps - 1));
      bid.size |= -int(panel.lane >= S.warps);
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
    post_best_row(k, step);
    work_.group.sync_anywhere();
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

  // A copy of the rows of U that a panel's pivots have in the later columns.
  BATCHLA_INLINE Rows<T, S> pivot_rows() const { return {work_.stages(0)}; }

  // Makes those rows, from the panel's triangle of L.
  BATCHLA_INLINE void solve_pivot_rows(int col) const {
    const Rows<T, S> triangle = pivot_rows().from(kPanelWidth);
    auto& rows = reinterpret_cast<Run<int, kPanelWidth>&>(triangle(kPanelWidth, 0));
    panel.each([&](int r, int i) {
      const unsigned k = positions[r] - first_ - col;
      if (k < kPanelWidth) rows[k] = i, triangle.template run<kPanelWidth>(k, 0) = panel.x[r];
    });
    work_.group.sync();
    const int j = col + kPanelWidth + panel.lane;
    if (work_.warp() == 0 && j < S.cols) {
      const Run<int, kPanelWidth> from = rows;
      T y[kPanelWidth];
      BATCHLA_UNROLL
      for (int k = 0; k < kPanelWidth; ++k) y[k] = work_.strip()(from[k], j);
      substitute_column<false>(
          y, [&](int i, int k) { return triangle.at(i, k); }, [](int, T x) { return x; });
      BATCHLA_UNROLL
      for (int k = 0; k < kPanelWidth; ++k) work_.strip()(from[k], j) = pivot_rows()(k, j) = y[k];
    }
    work_.group.sync();
  }

  const Work& work_;
  const int first_;
  int* const exchanges_;
};

}  // namespace batchla::tiled
