// A matrix spread over a team's registers.
//
// Rows are dealt out to lanes and columns to warps, both in turn. So each warp holds whole columns:
// it searches one, or shares its part of a row, without waiting for any other warp.
#pragma once

#include "../gpu/tile.cuh"

namespace batchla::team {

using gpu::Group;
using gpu::Spec;

template <class T, Spec S, int Cols>
struct Panel {
  static constexpr int kRows = S.rows_per_lane(), kCols = ceil_div(Cols, S.warps);

  T values[kRows][kCols];

  // The matrix's row and column that are held in `values[r][c]`. They may lie past its edge.
  static BATCHLA_INLINE int row(int r) { return r * S.lanes + Group<S>::lane(); }
  static BATCHLA_INLINE int col(int c) { return c * S.warps + Group<S>::warp(); }
  static BATCHLA_INLINE bool has_row(int r) {
    return (r + 1) * S.lanes <= S.rows || row(r) < S.rows;
  }
  static BATCHLA_INLINE bool has_col(int c) { return (c + 1) * S.warps <= Cols || col(c) < Cols; }

  // Sets each element to `value(r, column)`, and the padding to zero.
  template <class Value>
  BATCHLA_INLINE void fill(Value value) {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      BATCHLA_UNROLL
      for (int c = 0; c < kCols; ++c) {
        values[r][c] = has_row(r) && has_col(c) ? value(r, col(c)) : T(0);
      }
    }
  }

  // Calls `visit(element, r, column)` on each element that is not padding.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      BATCHLA_UNROLL
      for (int c = 0; c < kCols; ++c) {
        if (has_row(r) && has_col(c)) visit(values[r][c], r, col(c));
      }
    }
  }
};

// Deals the steps out to the lanes of each warp.
template <Spec S, class Visit>
BATCHLA_INLINE void each_step(Visit visit) {
  BATCHLA_UNROLL
  for (int r = 0; r < S.rows_per_lane(); ++r) {
    const int k = r * S.lanes + Group<S>::lane();
    if (k < S.steps()) visit(k);
  }
}

// Counted from 1, and 0 if there is none.
template <Spec S, class Fails>
BATCHLA_INLINE int first_step_where(Fails fails) {
  int from_end = 0;
  each_step<S>([&](int k) {
    if (fails(k)) from_end = max(from_end, S.steps() - k);
  });
  from_end = Group<S>::maximum(from_end);
  return from_end ? S.steps() - from_end + 1 : 0;
}

}  // namespace batchla::team
