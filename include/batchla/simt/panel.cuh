// A matrix spread over a team's registers.
//
// Rows are dealt out to lanes and columns to warps, both cyclically. So each warp holds whole
// columns: it searches one, or shares its part of a row, without waiting for any other warp. With
// fewer `Splits` than lanes, only that many share a column, and the others take columns as warps
// do.
#pragma once

#include "batchla/simt/group.cuh"

namespace batchla::team {

using gpu::Group;
using gpu::Spec;

// Which elements a thread holds. They are a cyclic distribution of the rows and of the columns.
template <Spec S, int Cols, int Splits = S.lanes>
struct Distribution {
  static constexpr int kSplits = Splits, kAcross = S.lanes / Splits * S.warps;
  static constexpr int kRows = ceil_div(S.rows, Splits), kCols = ceil_div(Cols, kAcross);

  Group<S> group;

  BATCHLA_INLINE explicit Distribution(Group<S> group) : group(group) {}

  // The matrix's row and column that are the thread's r-th and c-th. They may lie past its edge.
  BATCHLA_INLINE int row(int r) const { return r * Splits + group.template place_in_run<Splits>(); }
  BATCHLA_INLINE int col(int c) const {
    return c * kAcross + group.template run<Splits, kAcross>();
  }
  BATCHLA_INLINE bool has_row(int r) const { return (r + 1) * Splits <= S.rows || row(r) < S.rows; }
  BATCHLA_INLINE bool has_col(int c) const { return (c + 1) * kAcross <= Cols || col(c) < Cols; }

  // The thread that holds an element. Only the lane's low bits count.
  static BATCHLA_INLINE int warp_of(unsigned j) { return j / (S.lanes / Splits) % S.warps; }
  static BATCHLA_INLINE int lane_of(unsigned i, unsigned j) { return j * Splits + i % Splits; }
};

template <class T, Spec S, int Cols, int Splits = S.lanes>
struct Panel : Distribution<S, Cols, Splits> {
  using Base = Distribution<S, Cols, Splits>;
  using Base::Base, Base::col, Base::has_col, Base::has_row, Base::kCols, Base::kRows, Base::row;

  T values[kRows][kCols];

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
    return this->group.all(probe.all_finite());
  }
};

// Deals the steps out to the lanes of each warp.
template <Spec S, class Visit>
BATCHLA_INLINE void each_step(Group<S> group, Visit visit) {
  BATCHLA_UNROLL
  for (int r = 0; r < ceil_div(S.steps(), S.lanes); ++r) {
    const int k = r * S.lanes + group.lane();
    if (k < S.steps()) visit(k);
  }
}

// Counted from 1, and 0 if there is none.
template <Spec S, class Fails>
BATCHLA_INLINE int first_step_where(Group<S> group, Fails fails) {
  int from_end = 0;
  each_step<S>(group, [&](int k) {
    if (fails(k)) from_end = max(from_end, S.steps() - k);
  });
  from_end = group.maximum(from_end);
  return from_end ? S.steps() - from_end + 1 : 0;
}

}  // namespace batchla::team
