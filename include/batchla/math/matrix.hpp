// A small matrix held by one lane: a GPU thread's registers, or one lane of CPU vectors.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla::lane {

// An extent that is known when compiling. Loops over it unroll, so that indices are constants.
template <int N>
struct Fixed {
  static constexpr int kMax = N, kMaxStride = N;
  BATCHLA_INLINE constexpr operator int() const { return N; }
  BATCHLA_INLINE constexpr int stride() const { return N; }

  // A GPU's compiler drops the work on a matrix that is never used.
  BATCHLA_INLINE constexpr Fixed or_none(bool) const { return {}; }

  // For the columns of Q on a CPU, where only a square has fixed extents.
  BATCHLA_INLINE constexpr Fixed cut_to(int) const { return {}; }
};

// An extent that is known only at run time.
template <int N>
struct AtMost {
  static constexpr int kMax = N, kMaxStride = N + 1;
  int value;
  BATCHLA_INLINE constexpr operator int() const { return value; }
  // Of a row, so that a column's elements do not all fall in a few sets of a CPU's cache.
  BATCHLA_INLINE constexpr int stride() const { return value + (value % 16 == 0); }
  BATCHLA_INLINE constexpr AtMost or_none(bool needed) const { return {needed ? value : 0}; }
  BATCHLA_INLINE constexpr AtMost cut_to(int count) const { return {count}; }
};

template <class T, class Rows, class Cols = Fixed<1>>
struct Matrix {
  Rows rows;
  Cols cols;
  T values[Rows::kMax * Cols::kMaxStride];

  BATCHLA_INLINE explicit Matrix(Rows rows = {}, Cols cols = {}) : rows(rows), cols(cols) {}

  BATCHLA_INLINE T& operator()(int i, int j = 0) { return values[i * cols.stride() + j]; }
  BATCHLA_INLINE const T& operator()(int i, int j = 0) const {
    return values[i * cols.stride() + j];
  }

  // Calls `visit(element, i, j)` on every element.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) {
    BATCHLA_UNROLL
    for (int i = 0; i < rows; ++i) {
      BATCHLA_UNROLL
      for (int j = 0; j < cols; ++j) visit((*this)(i, j), i, j);
    }
  }
};

// In a CPU's loop one probe would wait on itself, so there each row has its own.
template <class T, class Rows, class Cols>
BATCHLA_INLINE MaskOf<T> all_finite(Matrix<T, Rows, Cols>& a) {
  FiniteProbe<RealOf<T>> probe;
  BATCHLA_UNROLL
  for (int i = 0; i < a.rows; ++i) {
    FiniteProbe<RealOf<T>> of_row;
    BATCHLA_UNROLL
    for (int j = 0; j < a.cols; ++j) (kOnDevice ? probe : of_row).show(a(i, j));
    if constexpr (!kOnDevice) probe.show(of_row);
  }
  return probe.all_finite();
}

// Calls `visit` on column j's elements, from row `first` down. Code that device.cuh includes has no
// generic lambdas, which NVRTC 12 takes for the host's unless it is given an option.
template <class AnyMatrix>
struct EachInColumn {
  const AnyMatrix& a;
  int first, j;

  template <class Visit>
  BATCHLA_INLINE void operator()(Visit visit) const {
    BATCHLA_UNROLL
    for (int i = first; i < a.rows; ++i) visit(a(i, j));
  }
};

// Exchanges row k with row `other`, which differs between lanes. Registers cannot be indexed, so
// every row from row `from` on offers itself.
template <class T, int M, class Cols>
BATCHLA_INLINE void swap_rows(Matrix<T, Fixed<M>, Cols>& a, int k, IndexOf<T> other, int from) {
  BATCHLA_UNROLL
  for (int i = 0; i < M; ++i) {
    if (i < from || i == k) continue;
    const auto chosen = other == IndexOf<T>(i);
    BATCHLA_UNROLL
    for (int j = 0; j < a.cols; ++j) swap_if(chosen, a(k, j), a(i, j));
  }
}

}  // namespace batchla::lane
