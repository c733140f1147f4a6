// The smallest triangular systems of an LU in BLAS's products.
#pragma once

#include "batchla/cpu/dtypes.hpp"
#include "batchla/cpu/rows.hpp"
#include "batchla/math/divisor.hpp"

namespace batchla::cpu {

constexpr int kCorner = 8;

// Each lane of a vector has one of b's columns. The upper triangle is walked from its last element,
// which makes it a lower one.
template <bool Upper, class T>
BATCHLA_INLINE void solve_corner(const T* factors, T* b, int64 stride, int n, int cols) {
  constexpr int kStep = Upper ? -1 : 1;
  if (Upper) factors += (n - 1) * (stride + 1), b += n - 1;
  const auto entry = [&](int i, int j) { return factors[kStep * (j * stride + i)]; };
  using Vector = Packed<T>;
  constexpr int kLanes = RealOf<Vector>::kLanes;
  Vector triangle[kCorner][kCorner];
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) triangle[i][j] = Rows<T>::spread(entry(i, j));
    triangle[i][i] = Rows<T>::spread(nan_if_infinite(entry(i, i)));
  }
  for (int first = 0; first < cols; first += kLanes) {
    T* columns[kLanes];
    for (int c = 0; c < kLanes; ++c) columns[c] = b + smaller(first + c, cols - 1) * stride;
    Vector x[kCorner];
#pragma GCC unroll 8
    for (int i = 0; i < kCorner; ++i) {
      if (i == n) break;
      Vector y = {};
      for (int c = 0; c < kLanes; ++c) set_lane(y, c, columns[c][kStep * i]);
#pragma GCC unroll 8
      for (int j = 0; j < i; ++j) y = minus_product(y, triangle[i][j], x[j]);
      x[i] = y = Upper ? Divisor<Vector>(triangle[i][i])(y) : y;
      for (int c = 0; c < kLanes; ++c) columns[c][kStep * i] = get_lane(y, c);
    }
  }
}

// Overwrites n rows of b, at most kCorner, with their solution for U or for the unit triangle L.
// The factors and b are column-major.
inline void solve_corner(int dtype, bool upper, const char* factors, char* b, int64 stride, int n,
                         int cols) {
  with_dtype(dtype, [&](auto value) {
    using T = decltype(value);
    const T* const a = reinterpret_cast<const T*>(factors);
    T* const x = reinterpret_cast<T*>(b);
    upper ? solve_corner<true>(a, x, stride, n, cols) : solve_corner<false>(a, x, stride, n, cols);
  });
}

}  // namespace batchla::cpu
