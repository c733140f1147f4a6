// Finds where the host's LAPACK is wrong without saying so. Matrices are packed by columns.
#pragma once

#include "batchla/cpu/dtypes.hpp"
#include "batchla/math/divisor.hpp"

namespace batchla::cpu {

// Whether V^H V leaves a vector as it is. Divide and conquer can give vectors of close values that
// are far from orthogonal. `room` holds one column.
template <class T>
bool looks_orthonormal(const T* v, int64 rows, int cols, T* room) {
  using Real = RealOf<T>;
  const auto probe = [](unsigned j) { return 1 + Real(j * 0x9e3779b1 >> 22) / 1024; };
  for (int i = 0; i < rows; ++i) room[i] = T(0);
  for (int j = 0; j < cols; ++j) {
    for (int i = 0; i < rows; ++i) room[i] = room[i] + v[j * rows + i] * probe(j);
  }
  for (int j = 0; j < cols; ++j) {
    T sum = T(0);
    for (int i = 0; i < rows; ++i) sum = plus_inner(sum, v[j * rows + i], room[i]);
    if (!(magnitude(sum - T(probe(j))) < 12 * rows * kRoundoff<T>)) return false;
  }
  return true;
}

inline bool looks_orthonormal(int dtype, const char* v, int rows, int cols, char* room) {
  bool found = false;
  with_dtype(dtype, [&](auto value) {
    using T = decltype(value);
    found =
        looks_orthonormal(reinterpret_cast<const T*>(v), rows, cols, reinterpret_cast<T*>(room));
  });
  return found;
}

// OpenBLAS neither exchanges a subnormal pivot into place, nor divides its column by it.
inline bool met_subnormal_pivot(int dtype, const char* factors, int64 m, int n) {
  bool met = false;
  with_dtype(dtype, [&](auto value) {
    using T = decltype(value);
    const T* const a = reinterpret_cast<const T*>(factors);
    for (int k = 0; k < smaller<int>(m, n); ++k) {
      if (!(largest_part(a[k * m + k]) < kLeastNormal<T>)) continue;
      for (int i = k; i < m; ++i) met |= !is_zero(a[k * m + i]);
    }
  });
  return met;
}

// A plain LU for such matrices. Pivots count from 1, and null means no pivoting.
inline void factor_plainly(int dtype, char* matrix, int m, int n, int* pivots) {
  with_dtype(dtype, [&](auto value) {
    using T = decltype(value);
    const Strided<T> a{matrix, sizeof(T), m * int64(sizeof(T))};
    for (int k = 0; k < smaller(m, n); ++k) {
      int row = k;
      for (int i = k; pivots && i < m; ++i)
        row = magnitude(a(i, k)) > magnitude(a(row, k)) ? i : row;
      if (pivots) pivots[k] = row + 1;
      for (int j = 0; j < n; ++j) swap_if(true, a(k, j), a(row, j));
      const Divisor<T> by_pivot = pivot_divisor(a(k, k));
      for (int i = k + 1; i < m; ++i) a(i, k) = by_pivot.finite(a(i, k));
      for (int j = k + 1; j < n; ++j) {
        for (int i = k + 1; i < m; ++i) a(i, j) = minus_product(a(i, j), a(i, k), a(k, j));
      }
    }
  });
}

}  // namespace batchla::cpu
