// X = inv(T) B for a triangular T, by substitution, with one matrix to a team.
//
// The right-hand sides are in the team's registers, with rows dealt to lanes and columns to warps.
// So a solved row reaches the others by a shuffle, and no warp waits for another.
#pragma once

#include "batchla/algorithms/factorization/tiles.cuh"
#include "batchla/math/divisor.hpp"
#include "batchla/simt/panel.cuh"

namespace batchla::team {

// Overwrites x with the solution of the triangular system whose elements `entry(i, j)` gives. Of
// a tall matrix, that is the square at the top.
template <bool Lower, bool Unit, class T, Spec S, int Cols, class Entry>
BATCHLA_INLINE void substitute(Panel<T, S, Cols>& x, Entry entry) {
  using X = Panel<T, S, Cols>;
  constexpr int kUnroll = X::kCols > 2 ? 1 : 4;
  const Group<S> group = x.group;
  const int own = group.lane();
  constexpr int kOrder = S.steps(), kBands = ceil_div(kOrder, S.lanes);
  const auto row = [&](int r) {
    return (r + 1) * S.lanes <= kOrder || x.row(r) < kOrder ? x.row(r) : 0;
  };

  BATCHLA_UNROLL
  for (int band = 0; band < kBands; ++band) {
    const int r = Lower ? band : kBands - 1 - band;
    const int lanes = smaller(S.lanes, kOrder - r * S.lanes);
    const Divisor<T> diagonal = pivot_divisor(Unit ? T(1) : entry(row(r), row(r)));
#pragma unroll kUnroll
    for (int step = 0; step < lanes; ++step) {
      const int solved = Lower ? step : lanes - 1 - step;
      const bool pending = Lower ? own > solved : own < solved;
      T column[kBands];
      BATCHLA_UNROLL
      for (int i = 0; i < kBands; ++i) {
        if (Lower ? i >= r : i <= r) column[i] = entry(row(i), r * S.lanes + solved);
      }
      BATCHLA_UNROLL
      for (int c = 0; c < X::kCols; ++c) {
        // The estimate's error is a rounding error in this column of the triangle, so it keeps the
        // solve backward stable. Every lane makes its exact division at once, below.
        const T y = x.values[r][c];
        const T known = group.broadcast(Unit ? y : diagonal.estimate(y), solved);
        BATCHLA_UNROLL
        for (int i = 0; i < kBands; ++i) {
          if (i == r ? pending : Lower == (i > r)) {
            x.values[i][c] = minus_product(x.values[i][c], column[i], known);
          }
        }
      }
    }
    if constexpr (!Unit) {
      BATCHLA_UNROLL
      for (int c = 0; c < X::kCols; ++c) x.values[r][c] = diagonal(x.values[r][c]);
    }
  }
}

// The right-hand sides that are in registers at once. Few of them keep the code small.
template <class T, Spec S>
BATCHLA_INLINE constexpr int rhs_at_once() {
  const int rows = S.rows_per_lane(), fitting = larger<int>(512 / (rows * sizeof(T)), 1);
  const int most = smaller(rows <= (Traits<T>::kComplex ? 1 : 2) ? 16 : 8, fitting) * S.warps;
  return S.width ? ceil_div(S.width, ceil_div(S.width, most)) : 1;
}

template <class T, Spec S>
using RhsPanel = Panel<T, S, rhs_at_once<T, S>()>;

// Whether this warp has any. The whole warp must ask.
template <Spec S>
BATCHLA_INLINE bool has_rhs(Group<S> group) {
  return S.warps <= S.width || gpu::uniform(group.warp()) < S.width;
}

// Overwrites the tile of right-hand sides with what `solve` makes of the elements `value(r, j)`. A
// lane's r-th row goes to the tile's row `to(r)`.
template <class T, Spec S, class Value, class To, class Solve>
BATCHLA_INLINE void transform_tile(const gpu::Tiles<T, S>& tiles, bool good, Value value, To to,
                                   Solve solve) {
  constexpr int kCols = rhs_at_once<T, S>();
#pragma unroll 1
  for (int first = 0; first < S.width; first += kCols) {
    const auto inside = [&](int j) { return S.width % kCols == 0 || first + j < S.width; };
    RhsPanel<T, S> x(tiles.group);
    x.fill([&](int r, int j) { return inside(j) ? value(r, first + j) : T(0); });
    solve(x);
    __syncwarp();
    x.each([&](T y, int r, int j) {
      if (inside(j)) tiles.rhs(to(r), first + j) = good ? y : not_a_number<T>();
    });
  }
}

// The same, where a lane's r-th row is row `from(r)` of the right-hand sides, or of the identity.
template <class T, Spec S, class From, class To, class Solve>
BATCHLA_INLINE void solve_tile(const gpu::Tiles<T, S>& tiles, int first_col, bool good, From from,
                               To to, Solve solve) {
  const auto value = [&](int r, int j) {
    return reads_b(S.task) ? tiles.rhs(from(r), j) : T(from(r) == first_col + j);
  };
  transform_tile(tiles, good, value, to, solve);
}

}  // namespace batchla::team
