// The operands of the routines in this folder, which run in one GPU thread's registers.
//
// Each routine has the name of a row of the routine table, and takes that row's inputs and then its
// outputs, with `Absent` for any that a call lacks. Its template argument is the call's flags, and
// it returns info. `device.cuh` and the kernels of fused functions are made of them.
#pragma once

#include "batchla/math/matrix.hpp"

namespace batchla::device {

// A matrix in one thread's registers, in C order. A vector is one column.
template <class T, int Rows, int Cols = 1>
struct Matrix {
  using Element = T;
  static constexpr int kRows = Rows, kCols = Cols;

  T values[Rows][Cols];

  BATCHLA_INLINE T& operator()(int i, int j = 0) { return values[i][j]; }
  BATCHLA_INLINE const T& operator()(int i, int j = 0) const { return values[i][j]; }

  // These two count strides in elements.
  static BATCHLA_INLINE Matrix load(const T* from, int64 row_stride = Cols, int64 col_stride = 1) {
    Matrix a;
    BATCHLA_UNROLL
    for (int e = 0; e < Rows * Cols; ++e) {
      a(e / Cols, e % Cols) = from[e / Cols * row_stride + e % Cols * col_stride];
    }
    return a;
  }

  BATCHLA_INLINE void store(T* to, int64 row_stride = Cols, int64 col_stride = 1) const {
    BATCHLA_UNROLL
    for (int e = 0; e < Rows * Cols; ++e) {
      to[e / Cols * row_stride + e % Cols * col_stride] = (*this)(e / Cols, e % Cols);
    }
  }
};

}  // namespace batchla::device

namespace batchla::routines {

using device::Matrix;

struct Absent {};

template <class Operand>
constexpr bool kGiven = true;
template <>
constexpr inline bool kGiven<Absent> = false;

template <class A>
struct Identity {
  BATCHLA_INLINE auto operator()(int i, int j) const { return typename A::Element(i == j); }
};

template <int Count, class Visit>
BATCHLA_INLINE void repeat(Visit visit) {
  BATCHLA_UNROLL
  for (int i = 0; i < Count; ++i) visit(i);
}

// Sets each element to `entry(i, j)`.
template <class T, int M, int N, class Entry>
BATCHLA_INLINE void fill(Matrix<T, M, N>& a, Entry entry) {
  repeat<M>([&](int i) { repeat<N>([&](int j) { a(i, j) = entry(i, j); }); });
}

template <class T, int M, int N, class Entry>
BATCHLA_INLINE void fill(lane::Matrix<T, lane::Fixed<M>, lane::Fixed<N>>& a, Entry entry) {
  a.each([&](T& x, int i, int j) { x = entry(i, j); });
}

template <class Entry>
BATCHLA_INLINE void fill(Absent, Entry) {}

template <class AnyTile, class T, int Rows, int Cols>
BATCHLA_INLINE void put(const AnyTile& tile, const Matrix<T, Rows, Cols>& x) {
  repeat<Rows * Cols>([&](int e) { tile(e / Cols, e % Cols) = x(e / Cols, e % Cols); });
}

// As `fill`, but with NaN unless the matrix is `good`.
template <class T, int M, int N, class Entry>
BATCHLA_INLINE void deliver(Matrix<T, M, N>& a, bool good, Entry entry) {
  fill(a, [&](int i, int j) { return select(good, T(entry(i, j)), not_a_number<T>()); });
}

template <class Entry>
BATCHLA_INLINE void deliver(Absent, bool, Entry) {}

// Solves for the right-hand sides `rhs(i, j)`, and returns the factors' info.
template <int Flags, class Factors, class Entry, class T, int M, int N>
BATCHLA_INLINE int solve_with(const Factors& factors, Entry rhs, Matrix<T, M, N>& x) {
  lane::Matrix<T, lane::Fixed<M>, lane::Fixed<N>> columns;
  fill(columns, rhs);
  factors.solve(columns, Flags);
  deliver(x, factors.info == 0, columns);
  return factors.info;
}

template <bool Wanted = true, class T, int M, int N>
BATCHLA_INLINE auto transposed(const Matrix<T, M, N>& a) {
  Matrix<T, Wanted ? N : M, Wanted ? M : N> x;
  fill(x, [&](int i, int j) { return Wanted ? a(j, i) : a(i, j); });
  return x;
}

template <class T, int M, int N>
BATCHLA_INLINE Matrix<T, N, M> adjoint_of(const Matrix<T, M, N>& a) {
  Matrix<T, N, M> x;
  fill(x, [&](int i, int j) { return conjugate(a(j, i)); });
  return x;
}

BATCHLA_INLINE int info_in(Absent) { return 0; }
BATCHLA_INLINE int info_in(const Matrix<int, 1>& prior) { return prior(0); }

// X = A B, with each sum in order. With kTranspose, a and x are columns that stand for rows.
template <int Flags, class A, class B, class X>
BATCHLA_INLINE int product(const A& a, const B& b, X& x) {
  constexpr bool kRow = Flags & kTranspose;
  fill(x, [](int, int) { return typename X::Element(0); });
  repeat<B::kRows>([&](int l) {
    fill(x, [&](int i, int j) {
      return kRow ? plus_product(x(i), a(l), b(l, i)) : plus_product(x(i, j), a(i, l), b(l, j));
    });
  });
  return 0;
}

}  // namespace batchla::routines
