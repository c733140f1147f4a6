// Triangular substitution with one matrix in each lane.
#pragma once

#include "matrix.hpp"

namespace batchla::lane {

template <class T, class Rows>
BATCHLA_INLINE void conjugate_all(Matrix<T, Rows>& x) {
  x.each([](T& y, int, int) { y = conjugate(y); });
}

// Overwrites the first n elements of x with the solution of a triangular system. `entry(i, j)`
// gives the triangle, and `divide(i, y)` divides by its diagonal.
template <bool Lower, class Vector, class Entry, class Divide>
BATCHLA_INLINE void substitute(Vector& x, int n, Entry entry, Divide divide) {
  BATCHLA_UNROLL
  for (int step = 0; step < n; ++step) {
    const int i = Lower ? step : n - 1 - step;
    auto sum = x(i);
    BATCHLA_UNROLL
    for (int done = 0; done < step; ++done) {
      const int j = Lower ? done : n - 1 - done;
      sum = minus_product(sum, entry(i, j), x(j));
    }
    x(i) = divide(i, sum);
  }
}

}  // namespace batchla::lane
