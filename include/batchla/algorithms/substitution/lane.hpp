// X = inv(T) B for a triangular T, by substitution, with one matrix in each lane.
#pragma once

#include "batchla/math/matrix.hpp"

namespace batchla::lane {

template <class T, class Rows, class Nrhs>
BATCHLA_INLINE void conjugate_all(Matrix<T, Rows, Nrhs>& x) {
  x.each([](T& y, int, int) { y = conjugate(y); });
}

// Overwrites the first n rows of x with the solution of a triangular system. `entry(i, j)` gives
// the triangle, and `divide(i, y)` divides by its diagonal.
template <bool Lower, class T, class Rows, int Nrhs, class Entry, class Divide>
BATCHLA_INLINE void substitute(Matrix<T, Rows, Fixed<Nrhs>>& x, int n, Entry entry, Divide divide) {
  BATCHLA_UNROLL
  for (int step = 0; step < n; ++step) {
    const int i = Lower ? step : n - 1 - step;
    Matrix<T, Fixed<Nrhs>> sums;
    sums.each([&](T& sum, int c, int) { sum = x(i, c); });
    BATCHLA_UNROLL
    for (int done = 0; done < step; ++done) {
      const int j = Lower ? done : n - 1 - done;
      sums.each([&](T& sum, int c, int) { sum = minus_product(sum, entry(i, j), x(j, c)); });
    }
    sums.each([&](T sum, int c, int) { x(i, c) = divide(i, sum); });
  }
}

}  // namespace batchla::lane
