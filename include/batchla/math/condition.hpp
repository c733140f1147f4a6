// A matrix's numerical rank and its condition numbers, from singular values or from the norms of
// the matrix and its inverse.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla {

// Singular values up to this count as zero. Like `largest`, they are of the matrix times `scale`.
template <class Real>
BATCHLA_INLINE Real rank_threshold(int flags, Real cutoff, Real atol, Real largest, Real scale) {
  const Real by_cutoff = cutoff * (flags & kAbsolute ? scale : largest);
  if (!(atol > 0)) return by_cutoff;
  return flags & kAtolAlone ? atol * scale : maximum(by_cutoff, atol * scale);
}

// Whether ||R|| ||inv(R)||, from bounds on the squares of those norms, proves that no singular
// value is below the cutoff. The inverse is good to a factor of 2 if this holds. NaN proves
// nothing.
template <class Real>
BATCHLA_INLINE auto proves_full_rank(Real squares, Real inverse_squares, int n, double cutoff) {
  using Part = typename Traits<Real>::Part;
  const Real margin = 2 * larger<Part>(cutoff, n * kRoundoff<Real>);
  return Real(1) > squares * inverse_squares * margin * margin;
}

// As in NumPy, 0 / 0 and the like give infinity.
template <class Real>
BATCHLA_INLINE Real condition_number(Real value, bool failed) {
  return failed ? not_a_number<Real>() : value == value ? value : infinity<Real>();
}

// For kCond, kFrobeniusCond or kNuclearCond, from `count` values in falling order.
template <class Real, class Values>
BATCHLA_INLINE Real condition_from_values(int routine, int flags, int count, const Values& s) {
  const Real first = s(0), last = s(count - 1);
  const Real ratio = flags & kSmallest ? last / first : first / last;
  if (routine == kCond) return ratio;
  const bool squares = routine == kFrobeniusCond;
  Real of_matrix = 0, of_inverse = 0;
  for (int k = 0; k < count; ++k) {
    const Real x = s(k) / first, y = last / s(k);
    of_matrix += squares ? x * x : x;
    of_inverse += squares ? y * y : y;
  }
  return ratio * (squares ? sqrt(of_matrix * of_inverse) : of_matrix * of_inverse);
}

// The largest sum of a square's column's moduli, or with kSmallest the smallest.
template <class Real, class Square>
BATCHLA_INLINE Real column_norm(int flags, int n, const Square& a) {
  const bool smallest = flags & kSmallest;
  Real norm = smallest ? infinity<Real>() : 0;
  for (int j = 0; j < n; ++j) {
    Real sum = 0;
    for (int i = 0; i < n; ++i) sum += modulus(a(i, j));
    if (sum != sum || (smallest ? sum < norm : sum > norm)) norm = sum;
  }
  return norm;
}

}  // namespace batchla
