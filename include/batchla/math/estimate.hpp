// An estimate of 1 / (|A| |inv(A)|) in the 1-norm, from three solves with two *probes*.
//
// This is Hager's method. A solve with the adjoint, of the signs of a first solution, shows which
// column of the inverse is likely the longest, and the last solve finds that column. As in Higham
// and Tisseur's form of it, a second probe with scattered signs makes up for more rounds. The norm
// that it finds is never too large.
#pragma once

#include "batchla/math/divisor.hpp"

namespace batchla {

constexpr int kProbes = 2;

// The sum of a column's moduli times this cannot overflow. The largest such sum is the matrix's
// size.
template <class Real>
BATCHLA_INLINE Real column_weight(int n) {
  return Real(typename Traits<Real>::Part(0.5) / power_of_two_from(n));
}

// Its probes have `each(visit(element, row, probe))`, and a team's `total` and `largest`.
template <class T>
class Estimator {
  using Real = RealOf<T>;
  using Index = IndexOf<T>;

 public:
  template <class Probes>
  BATCHLA_INLINE Estimator(Probes& x, Real size) : size_(size) {
    x.each([&](T& y, int i, int c) { y = T(Real(c == 0 ? 1 : scattered(i))); });
    measure(x, lengths_);
    x.each([&](T& y, int, int) { y = y * unit(); });
  }

  // `record` follows each solve with A. These two make the probes for the next solve.

  template <class Probes>
  BATCHLA_INLINE void take_signs(Probes& x) const {
    x.each([&](T& y, int, int) { y = select(is_zero(y), T(1), sign(y)) * unit(); });
  }

  template <class Probes>
  BATCHLA_INLINE void take_peaks(Probes& x) {
    Real peaks[kProbes] = {0, 0};
    Index rows[kProbes] = {-1, -1};
    x.each([&](T y, int i, int c) {
      const auto wins = magnitude(y) > peaks[c];
      peaks[c] = select(wins, magnitude(y), peaks[c]), rows[c] = select(wins, Index(i), rows[c]);
    });
    BATCHLA_UNROLL
    for (int c = 0; c < kProbes; ++c) {
      rows[c] = x.largest(select(peaks[c] == x.largest(peaks[c]), rows[c], Index(-1)));
      lengths_[c] = 1;
    }
    x.each([&](T& y, int i, int c) { y = T(select(rows[c] == Index(i), unit(), Real(0))); });
  }

  template <class Probes>
  BATCHLA_INLINE void record(Probes& x) {
    Real lengths[kProbes];
    measure(x, lengths);
    BATCHLA_UNROLL
    for (int c = 0; c < kProbes; ++c) {
      probe_.show(lengths[c]), growth_ = maximum(growth_, lengths[c] * reciprocal(lengths_[c]));
    }
  }

  // It is 0 for a zero pivot or a solution that overflowed, and NaN if the matrix was not finite.
  BATCHLA_INLINE Real rcond(int n, Index info) const {
    const Real found = column_weight<Real>(n) / (maximum(size_, Real(1)) * growth_);
    const auto is_known = is_zero(info) && probe_.all_finite() && growth_ > Real(0);
    return select(Index(0) > info, not_a_number<Real>(),
                  select(is_known, select(found > Real(1), Real(1), found), Real(0)));
  }

  // All the steps, for probes that also have `solve<Adjoint>()`.
  template <class Probes>
  BATCHLA_INLINE void run(Probes& x) {
    BATCHLA_KEEP_ROLLED
    for (int round = 0;; ++round) {
      x.template solve<false>(), record(x);
      if (round == 1) return;
      take_signs(x), x.template solve<true>(), take_peaks(x);
    }
  }

 private:
  // So that the solutions' size is about the condition number, or less.
  BATCHLA_INLINE Real unit() const { return select(size_ > Real(1), Real(1), size_); }

  // From 1 to 2 in size. The first two differ in their signs.
  static BATCHLA_INLINE float scattered(int i) {
    const unsigned bits = scrambled(i + 1, 1);
    return ((i < 2 ? i : bits >> 31) ? -1 : 1) * (1 + (bits >> 16 & 255) * (1.0f / 256));
  }

  static BATCHLA_INLINE T sign(T y) {
    if constexpr (Traits<T>::kComplex) {
      return quotient(y, modulus(y));
    } else {
      return sign_of(y);
    }
  }

  template <class Probes>
  static BATCHLA_INLINE void measure(Probes& x, Real (&lengths)[kProbes]) {
    lengths[0] = lengths[1] = 0;
    x.each([&](T y, int, int c) { lengths[c] = lengths[c] + modulus(y); });
    lengths[0] = x.total(lengths[0]), lengths[1] = x.total(lengths[1]);
  }

  Real size_, growth_ = 0, lengths_[kProbes];
  FiniteProbe<Real> probe_;
};

// The info of a matrix that must have an estimate of `least` or more.
template <class Real, class Index>
BATCHLA_INLINE Index judged(Index info, Real rcond, double least, int n) {
  return select(is_zero(info) && Real(least) > rcond, Index(ill_conditioned(n)), info);
}

}  // namespace batchla
