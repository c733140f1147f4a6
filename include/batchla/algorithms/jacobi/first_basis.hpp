// Head starts for Jacobi's iterations in the lanes of a CPU's vector, from the eigenvectors that QR
// steps find. A graded matrix gets none up to the size `largest_graded`, so that its small values
// keep their digits.
#pragma once

#include "batchla/algorithms/eigh/lane_tridiagonal.hpp"

namespace batchla::lane {

// Whether no size is far below the largest. `size(k)` is that of a row or column.
template <class Size>
BATCHLA_INLINE auto are_level(int n, Size size) {
  using Real = decltype(size(0));
  constexpr int kWidestRatio = 16;
  Real most = 0, least = infinity<Real>();
  for (int k = 0; k < n; ++k) {
    const Real x = size(k);
    most = maximum(most, x), least = select(x > least, least, x);
  }
  return least * Real(kWidestRatio) > most;
}

// For `eigh`, where that leaves nothing to do.
struct Diagonalized {
  int largest_graded;

  template <class T, class Order>
  BATCHLA_INLINE MaskOf<T> operator()(Matrix<T, Order, Order>& a, Matrix<T, Order, Order>& v,
                                      MaskOf<T> wanted) const {
    const int n = a.rows;
    const auto size_of_row = [&](int i) {
      RealOf<T> size = 0;
      for (int j = 0; j < n; ++j)
        size = maximum(size, largest_part(a(larger(i, j), smaller(i, j))));
      return size;
    };
    const auto taken = n > largest_graded ? wanted : wanted && are_level(n, size_of_row);
    return wanted && !TridiagonalQr<T, Order>(a, v).run(taken);
  }
};

// For `svd`, which it leaves about two sweeps. It multiplies A by the eigenvectors of A^H A.
struct TurnedByGram {
  int largest_graded;

  template <class T, class Rows, class Cols>
  BATCHLA_INLINE MaskOf<T> operator()(Matrix<T, Rows, Cols>& a, Matrix<T, Cols, Cols>& v,
                                      MaskOf<T> wanted) const {
    using Real = RealOf<T>;
    const int m = a.rows, n = a.cols;
    if (n < kNarrowest) return wanted;
    Matrix<T, Cols, Cols> gram(a.cols, a.cols);
    Real largest = 0;
    for (int i = 0; i < n; ++i) {
      sum_products(&gram(i, 0), i + 1, m, [&](int k) { return conjugate(a(k, i)); }, a);
      largest = maximum(largest, real_part(gram(i, i)));
    }
    const auto level = are_level(n, [&](int k) { return square_root(real_part(gram(k, k))); });
    const auto taken = n > largest_graded ? wanted : wanted && level;
    if (!any(taken)) return wanted;
    const Scaling<Real> scaling(largest, n);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j <= i; ++j) gram(i, j) = scaling.apply(gram(i, j));
    }

    const Cols kept = v.rows;
    v.rows = v.cols;
    v.each([](T& x, int i, int j) { x = T(Real(i == j)); });
    const auto done = TridiagonalQr<T, Cols>(gram, v).run(taken);
    Matrix<Real, Cols> values(a.cols);
    values.each([&](Real& x, int k, int) { x = select(done, real_part(gram(k, k)), Real(0)); });
    sort_columns(values, v);
    for (int i = 0; i < m; ++i) {
      T row[Cols::kMax];
      sum_products(row, n, n, [&](int k) { return a(i, k); }, v);
      for (int j = 0; j < n; ++j) a(i, j) = select(done, row[j], a(i, j));
    }
    v.rows = kept;
    return wanted;
  }

 private:
  static constexpr int kNarrowest = 5;

  // Sets the first `count` of x to a row times b's columns. One sum would wait on itself.
  template <class T, class Row, class AnyMatrix>
  static BATCHLA_INLINE void sum_products(T* x, int count, int depth, Row row, const AnyMatrix& b) {
    constexpr int kAtOnce = 4;
    for (int first = 0; first < count; first += kAtOnce) {
      const auto column = [&](int c) { return smaller(first + c, count - 1); };
      T sums[kAtOnce];
      for (T& sum : sums) sum = T(RealOf<T>(0));
      for (int k = 0; k < depth; ++k) {
        for (int c = 0; c < kAtOnce; ++c) sums[c] = plus_product(sums[c], row(k), b(k, column(c)));
      }
      for (int c = 0; c < kAtOnce; ++c) x[column(c)] = sums[c];
    }
  }
};

}  // namespace batchla::lane
