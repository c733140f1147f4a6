// The eigenvalues and eigenvectors, or the Schur form, of any square matrix.
//
// The matrix is balanced, brought near to 1, reduced to Hessenberg's form and iterated on. Scaling
// can spoil the vectors, so their residuals are then checked, and a matrix that fails starts again
// without it.
#pragma once

#include "batchla/algorithms/eig/balance.hpp"
#include "batchla/algorithms/eig/hessenberg.hpp"
#include "batchla/algorithms/eig/qr_iteration.hpp"
#include "batchla/algorithms/eig/vectors.hpp"

namespace batchla::eig {

// The limit on a residual's elements, over the roundoff times the 1-norm. It keeps LAPACK's ratio
// below 30.
constexpr int kMostResidual = 14;

// A pair's values must stay complex, as its vectors are, even if scaling them back underflows.
template <class Real>
BATCHLA_INLINE Complex<Real> kept_complex(Complex<Real> scaled_back, Real imaginary) {
  constexpr auto kLeast = kLeastNormal<Real> * (2 * kRoundoff<Real>);
  const Real least = select(imaginary > Real(0), Real(kLeast), Real(-kLeast));
  return {scaled_back.re,
          select(is_zero(scaled_back.im) && !is_zero(imaginary), least, scaled_back.im)};
}

template <class T, class Team, class Extent>
class Problem {
  using Work = Similarity<T, Team, Extent>;
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  using Mask = MaskOf<T>;

 public:
  // `memory` has `eig_elements`.
  BATCHLA_INLINE Problem(Team& team, T* memory, Extent n, int routine, int flags)
      : w_{team, memory, n, bool(flags & kVectors)}, is_schur_(routine == kSchur) {}

  // Returns info. It may read `a(i, j)` more than once.
  template <class Entry>
  BATCHLA_INLINE Index solve(Entry a) {
    Mask may_scale = Real(!is_schur_) > Real(0);
    BATCHLA_KEEP_ROLLED
    for (;;) {
      Real size = load(a);
      const Balance<Work> balance(w_, may_scale);
      const bool any_scaled = w_.team.any_peer(balance.scaled);
      if (any_scaled) size = w_.largest();
      size_ = binade(size);
      w_.each_element([&](int i, int j) { w_.h(i, j) = w_.h(i, j) * size_.scale; });
      w_.team.sync();
      reduce_to_hessenberg(w_);
      good_ = QrIteration<Work>(w_, size * size_.scale).run();
      if (w_.has_z && !is_schur_) {
        vectors().find(), vectors().normalize();
        if (any_scaled) good_ = good_ && (has_small_residuals(a, balance.norm) || !balance.scaled);
      }
      const Mask starts_again = balance.scaled && !good_;
      if (!w_.team.any_peer(starts_again)) break;
      may_scale = may_scale && !starts_again;
    }
    const Index info = select(good_, Index(0), Index(kNotConverged));
    good_ = good_ && finite_;
    return select(finite_, info, Index(kNotFinite));
  }

  // Takes a vendor's results for the matrix over its binade, and returns whether they are right.
  template <class Entry, class Value, class Vector>
  BATCHLA_INLINE Mask adopt(Entry a, Value value, Vector vector) {
    const Real size = load(a);
    size_.unit = shrunk(binade(is_huge_ ? size * Real(kRoom) : size).unit);
    const Real norm = Balance<Work>(w_, Real(0) > Real(0)).norm;
    w_.each(0, w_.n, [&](int j) {
      if constexpr (Work::kReal) {
        w_.h(j, j) = value(j).re, w_.spare(j) = value(j).im;
      } else {
        w_.h(j, j) = value(j);
      }
    });
    w_.each_element([&](int i, int j) { w_.z(i, j) = vector(i, j); });
    w_.team.sync();
    vectors().normalize();
    return good_ = has_small_residuals(a, norm) && finite_;
  }

  // These three give NaN for a matrix that failed.

  // Calls `visit(value, j)`.
  template <class Visit>
  BATCHLA_INLINE void each_value(Visit visit) const {
    w_.each(0, w_.n, [&](int j) {
      const Complex<Real> value = w_.value(j);
      visit(delivered(kept_complex(at_scale(value), value.im)), j);
    });
  }

  // Calls `visit(element, i, j)`.
  template <class Visit>
  BATCHLA_INLINE void each_of_vectors(Visit visit) const {
    vectors().each([&](Complex<Real> x, int i, int j) { visit(delivered(x), i, j); });
  }

  // Calls `visit(T's element, Z's, i, j)`.
  template <class Visit>
  BATCHLA_INLINE void each_of_form(Visit visit) const {
    w_.each_element(
        [&](int i, int j) { visit(delivered(at_scale(w_.h(i, j))), delivered(w_.z(i, j)), i, j); });
  }

 private:
  static constexpr double kHuge = Work::kSingle ? 0x1p100 : 0x1p996, kRoom = 0x1p28;

  BATCHLA_INLINE Vectors<Work> vectors() const { return Vectors<Work>(w_); }

  // Returns the largest element's size. A huge matrix is shrunk, so that no sum can overflow, and
  // one that is not finite becomes zero.
  template <class Entry>
  BATCHLA_INLINE Real load(Entry a) {
    FiniteProbe<Real> probe;
    Real size = 0;
    w_.each_element([&](int i, int j) {
      const T x = w_.h(i, j) = a(i, j);
      probe.show(x), size = maximum(size, largest_part(x));
      if (w_.has_z) w_.z(i, j) = T(i == j);
    });
    finite_ = !w_.any_member(!probe.all_finite());
    size = w_.team.largest(select(finite_, size, Real(0)));
    is_huge_ = size > Real(kHuge);
    if (any(is_huge_ || !finite_)) {
      w_.each_element(
          [&](int i, int j) { w_.h(i, j) = select(finite_, shrunk(w_.h(i, j)), T(0)); });
    }
    w_.team.sync();
    return shrunk(size);
  }

  template <class Entry>
  BATCHLA_INLINE Mask has_small_residuals(Entry a, Real norm) const {
    const Real scale = binade(norm).scale;
    return vectors().have_residuals_within(
        norm * scale * Real(kMostResidual * kRoundoff<T>),
        [&](int i, int j) { return shrunk(a(i, j)) * scale; }, size_.unit * scale);
  }

  template <class Number>
  BATCHLA_INLINE Number shrunk(Number x) const {
    return x * select(is_huge_, Real(1 / kRoom), Real(1));
  }

  template <class Number>
  BATCHLA_INLINE Number at_scale(Number x) const {
    return x * size_.unit * select(is_huge_, Real(kRoom), Real(1));
  }

  template <class Number>
  BATCHLA_INLINE Number delivered(Number x) const {
    return select(good_, with_plain_zeros(x), not_a_number<Number>());
  }

  const Work w_;
  const bool is_schur_;
  Binade<Real> size_;
  Mask finite_, is_huge_, good_;
};

}  // namespace batchla::eig
