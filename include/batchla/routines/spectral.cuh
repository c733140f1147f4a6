// Eigendecompositions and SVDs in one thread's registers. See matrix.cuh.
#pragma once

#include "batchla/algorithms/eigh/lane.hpp"
#include "batchla/algorithms/svd/lane.hpp"
#include "batchla/routines/triangle.cuh"

namespace batchla::routines {

// One matrix, as the iterations read and write it. Indices must be constants once loops unroll.
template <class T>
struct Elements {
  T* values;
  int cols;

  template <class>
  BATCHLA_INLINE T load(int i, int j) const {
    return values[i * cols + j];
  }

  BATCHLA_INLINE void store(T x, int i, int j = 0) const { values[i * cols + j] = x; }
};

template <class T, int M, int N>
BATCHLA_INLINE Elements<T> elements_of(Matrix<T, M, N>& a) {
  return {&a(0), N};
}

// An iteration's operands. `second` is the one in kB or in kY.
template <class T>
struct Operands {
  Elements<T> a, x, second;
  Elements<RealOf<T>> spectrum, residuals;
  int *info, *rank;

  BATCHLA_INLINE Elements<T> values(int slot) const {
    return slot == kA ? a : slot == kX ? x : second;
  }
  BATCHLA_INLINE Elements<RealOf<T>> reals(int slot) const {
    return slot == kValues ? spectrum : residuals;
  }
  BATCHLA_INLINE void report(int status) const { *info = status; }
  BATCHLA_INLINE void set_rank(int count) const { *rank = count; }
};

template <int Flags, class A, class Values, class Vectors>
BATCHLA_INLINE int eigh(const A& a, Values& values, Vectors&& vectors) {
  using T = typename A::Element;
  A read = transposed<kTurned<Flags>>(a), v;
  int info;
  const Operands<T> operands{elements_of(read), elements_of(v), {}, elements_of(values), {}, &info};
  lane::eigh<T>(operands, kAsRead<Flags>, lane::Fixed<A::kRows>());
  fill(vectors, v);
  return info;
}

// The eigenvalues' sizes, in falling order. Their signs go to V.
template <int Flags, class A, class U, class Values, class Vh>
BATCHLA_INLINE int hermitian_svd(const A& a, U& u, Values& values, Vh& vh) {
  using Order = lane::Fixed<A::kRows>;
  using Real = typename Values::Element;
  Values w;
  A v = {};
  int info;
  if constexpr (Flags & kVectors) {
    info = eigh<kHermitian | kVectors>(a, w, v);
  } else {
    info = eigh<kHermitian>(a, w, Absent());
  }
  lane::Matrix<Real, Order> sizes;
  lane::Matrix<Real, lane::Fixed<1>, Order> signs;
  lane::Matrix<typename A::Element, Order, Order> vectors;
  fill(sizes, [&](int k, int) { return magnitude(w(k)); });
  fill(signs, [&](int, int k) { return sign_of(w(k)); });
  fill(vectors, v);
  lane::sort_columns(sizes, signs, vectors);
  fill(values, sizes);
  fill(u, vectors);
  fill(vh, [&](int k, int j) { return conjugate(vectors(j, k)) * signs(0, k); });
  return info;
}

// A wide matrix has the transpose of its transpose's SVD.
template <int Flags, class A, class U, class Values, class Vh>
BATCHLA_INLINE int svd(const A& a, U&& u, Values& values, Vh&& vh) {
  if constexpr (Flags & kHermitian) {
    return hermitian_svd<Flags>(a, u, values, vh);
  } else {
    using T = typename A::Element;
    constexpr bool kWide = A::kRows < A::kCols;
    constexpr int kLong = larger(A::kRows, A::kCols), kShort = Values::kRows;
    auto tall = transposed<kWide>(a);
    Matrix<T, kLong, Flags & kComplete ? kLong : kShort> left;
    Matrix<T, kShort, kShort> right;
    int info;
    const Operands<T> operands{
        elements_of(tall), elements_of(left), elements_of(right), elements_of(values), {}, &info};
    lane::svd<T, true>(operands, Flags, lane::Fixed<kLong>(), lane::Fixed<kShort>());
    fill(u, [&](int i, int j) { return kWide ? right(j, i) : left(i, j); });
    fill(vh, [&](int i, int j) { return kWide ? left(j, i) : right(i, j); });
    return info;
  }
}

}  // namespace batchla::routines
