// X = inv(T) B for a triangular T and many right-hand sides, with one matrix to a team.
//
// Each lane has whole columns, which stay in their tile, so nothing is shuffled. It solves a band
// of rows in its registers, and takes that from the later rows. The bits are those of team.cuh.
#pragma once

#include "batchla/algorithms/substitution/team.cuh"

namespace batchla::team {

template <class T, Spec S>
class RhsColumns {
  static constexpr int kOrder = S.rows, kCols = ceil_div(S.width, S.lanes);
  static constexpr int kBand = ceil_div(kOrder, ceil_div(kOrder, sizeof(T) > 8 ? 4 : 8));

 public:
  BATCHLA_INLINE explicit RhsColumns(const gpu::Tiles<T, S>& tiles) : tiles_(tiles) {}

  template <bool Lower, bool Unit, class Entry>
  BATCHLA_INLINE void substitute(Entry entry) const {
#pragma unroll 1
    for (int first = 0; first + kBand <= kOrder; first += kBand) {
      solve_band<Lower, Unit, kBand>(first, entry);
    }
    if constexpr (kOrder % kBand > 0) {
      solve_band<Lower, Unit, kOrder % kBand>(kOrder - kOrder % kBand, entry);
    }
  }

 private:
  // Rows are counted in the order of the solution.
  template <bool Lower, bool Unit, int Rows, class Entry>
  BATCHLA_INLINE void solve_band(int first, Entry entry) const {
    const auto row = [](int step) { return Lower ? step : kOrder - 1 - step; };
    T known[Rows][kCols];
    const auto remainder = [&](int i, int terms, T(&y)[kCols]) {
      each([&](int c, int j) { y[c] = j < S.width ? tiles_.rhs(i, j) : T(0); });
      BATCHLA_UNROLL
      for (int k = 0; k < terms; ++k) {
        const T factor = entry(i, row(first + k));
        each([&](int c, int) { y[c] = minus_product(y[c], factor, known[k][c]); });
      }
    };
    BATCHLA_UNROLL
    for (int k = 0; k < Rows; ++k) {
      const int i = row(first + k);
      const Divisor<T> diagonal = pivot_divisor(Unit ? T(1) : entry(i, i));
      T y[kCols];
      remainder(i, k, y);
      each([&](int c, int j) {
        known[k][c] = Unit ? y[c] : diagonal.estimate(y[c]);
        if (j < S.width) tiles_.rhs(i, j) = Unit ? y[c] : diagonal(y[c]);
      });
    }
    constexpr int kAtOnce = larger(8 / kCols / 2, 1);
#pragma unroll 1
    for (int step = first + Rows; step < kOrder; step += kAtOnce) {
      T y[kAtOnce][kCols];
      BATCHLA_UNROLL
      for (int e = 0; e < kAtOnce; ++e) remainder(row(smaller(step + e, kOrder - 1)), Rows, y[e]);
      BATCHLA_UNROLL
      for (int e = 0; e < kAtOnce; ++e) {
        each([&](int c, int j) {
          if (j < S.width && step + e < kOrder) tiles_.rhs(row(step + e), j) = y[e][c];
        });
      }
    }
  }

  // Calls `visit(c, the lane's c-th column)`. The last may lie past the tile's edge.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    BATCHLA_UNROLL
    for (int c = 0; c < kCols; ++c) visit(c, c * S.lanes + tiles_.group.lane());
  }

  const gpu::Tiles<T, S>& tiles_;
};

template <bool Lower, bool Unit, class T, Spec S, class Entry>
BATCHLA_INLINE void substitute(RhsColumns<T, S>& x, Entry entry) {
  x.template substitute<Lower, Unit>(entry);
}

// Whether most lanes have a column, and the triangle is large enough to gain.
BATCHLA_INLINE constexpr bool solves_by_columns(Spec s) {
  return s.warps == 1 && s.rows >= 16 && 4 * s.width >= 3 * s.lanes;
}

// As `solve_tile`, for a `solve` that only substitutes.
template <class T, Spec S, class From, class To, class Solve>
BATCHLA_INLINE void substitute_tile(const gpu::Tiles<T, S>& tiles, int first_col, bool good,
                                    From from, To to, Solve solve) {
  if constexpr (solves_by_columns(S)) {
    const auto same_row = [&](int r) { return Distribution<S, 1>(tiles.group).row(r); };
    const auto leave = [](RhsPanel<T, S>&) {};
    if (S.lu() || !reads_b(S.task)) solve_tile(tiles, first_col, true, from, same_row, leave);
    __syncwarp();
    RhsColumns<T, S> x(tiles);
    solve(x);
    __syncwarp();
    if (S.lu() && S.flags & kTranspose || __any_sync(gpu::kAllLanes, !good)) {
      transform_tile(
          tiles, good, [&](int r, int j) { return tiles.rhs(same_row(r), j); }, to, leave);
    }
  } else {
    solve_tile(tiles, first_col, good, from, to, solve);
  }
}

}  // namespace batchla::team
