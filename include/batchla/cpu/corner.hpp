// The smallest triangular systems of an LU in BLAS's products.
#pragma once

#include "batchla/cpu/dtypes.hpp"

namespace batchla::cpu {

constexpr int kCorner = 8;

// Overwrites the first kCorner rows of b with their solution for the unit lower triangle at `l`.
// Both are column-major.
inline void solve_corner(int dtype, const char* l, char* b, int64 stride, int cols) {
  with_dtype(dtype, [&](auto value) {
    using T = decltype(value);
    const T* const triangle = reinterpret_cast<const T*>(l);
    for (T* column = reinterpret_cast<T*>(b); cols > 0; --cols, column += stride) {
      T x[kCorner];
#pragma GCC unroll 8
      for (int i = 0; i < kCorner; ++i) {
        x[i] = column[i];
#pragma GCC unroll 8
        for (int j = 0; j < i; ++j) x[i] = minus_product(x[i], triangle[j * stride + i], x[j]);
        column[i] = x[i];
      }
    }
  });
}

}  // namespace batchla::cpu
