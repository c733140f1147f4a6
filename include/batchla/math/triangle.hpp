// Which elements of a matrix a call reads, and what stands for the others.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla {

BATCHLA_INLINE constexpr bool in_triangle(int flags, int64 i, int64 j) {
  return !reads_triangle(flags) || (flags & kUpper ? i <= j : i >= j);
}

// Element (i, j) of the matrix that a call works on. `read()` fetches it, if it is to be read.
template <class T, class Read>
BATCHLA_INLINE T entry_of(int flags, int64 i, int64 j, Read read) {
  if (!reads_triangle(flags)) return read();
  if (!in_triangle(flags, i, j)) return T(0);
  if (i == j && flags & kUnitDiagonal) return T(1);
  const T x = read();
  if (i == j && flags & kHermitian && !(flags & kFactored)) return real_part(x);
  return flags & kConjugate ? conjugate(x) : x;
}

}  // namespace batchla
