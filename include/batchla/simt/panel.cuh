// A matrix spread over a team's registers.
//
// Rows are dealt out to lanes and columns to warps, both in turn. So each warp holds whole columns:
// it searches one, or shares its part of a row, without waiting for any other warp. With fewer
// `Splits` than lanes, only that many share a column, and the others take columns as warps do.
#pragma once

#include "batchla/simt/tile.cuh"

namespace batchla::team {

using gpu::Group;
using gpu::Spec;

template <class T, Spec S, int Cols, int Splits = S.lanes>
struct Panel {
  static constexpr int kSplits = Splits, kAcross = S.lanes / Splits * S.warps;
  static constexpr int kRows = ceil_div(S.rows, Splits), kCols = ceil_div(Cols, kAcross);

  T values[kRows][kCols];

  // The matrix's row and column that are held in `values[r][c]`. They may lie past its edge.
  static BATCHLA_INLINE int row(int r) { return r * Splits + threadIdx.x % Splits; }
  static BATCHLA_INLINE int col(int c) { return c * kAcross + threadIdx.x / Splits % kAcross; }
  static BATCHLA_INLINE bool has_row(int r) {
    return (r + 1) * Splits <= S.rows || row(r) < S.rows;
  }
  static BATCHLA_INLINE bool has_col(int c) { return (c + 1) * kAcross <= Cols || col(c) < Cols; }

  // The thread that holds an element. Only the lane's low bits count.
  static BATCHLA_INLINE int warp_of(unsigned j) { return j / (S.lanes / Splits) % S.warps; }
  static BATCHLA_INLINE int lane_of(unsigned i, unsigned j) { return j * Splits + i % Splits; }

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

  // Over the whole team, and a barrier too.
  BATCHLA_INLINE bool all_finite() {
    FiniteProbe<RealOf<T>> probe;
    each([&](T x, int, int) { probe.show(x); });
    return Group<S>::all(probe.all_finite());
  }
};

// Deals the steps out to the lanes of each warp.
template <Spec S, class Visit>
BATCHLA_INLINE void each_step(Visit visit) {
  BATCHLA_UNROLL
  for (int r = 0; r < ceil_div(S.steps(), S.lanes); ++r) {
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
