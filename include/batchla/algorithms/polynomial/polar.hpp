// A = U P for a square A, a unitary U and a semidefinite P, by Newton and Schulz's iteration. Also
// the rotation that is nearest to a real A.
//
// With E = X^H X - I, a step takes X to X - c X E. That keeps the singular vectors, and moves each
// singular value towards 1. Near there c is 1/2, and the error is squared. Far from there a larger
// c makes small values grow faster, and is still too small to shrink a large one by much, which
// would cost accuracy. A value of zero never grows, so a slow matrix is perturbed by a roundoff.
#pragma once

#include "batchla/algorithms/polynomial/algebra.hpp"

namespace batchla::polynomial {

template <class Algebra>
class Polar {
  using T = typename Algebra::Element;
  using Square = typename Algebra::Square;
  using Real = RealOf<T>;
  using Part = typename Traits<T>::Part;
  using Index = IndexOf<T>;
  using Mask = MaskOf<T>;

  static constexpr int kBits = sizeof(Part) == 4 ? 24 : 53;
  // A perturbation has time to grow to 1 before the next.
  static constexpr int kFirstPerturbed = 16, kStepsToGrow = kBits + 8, kMostSteps = 400;

 public:
  // Finds U.
  BATCHLA_INLINE explicit Polar(Algebra& algebra) : algebra_(algebra) {
    algebra.reserve(u_), algebra.reserve(e_);
    algebra.load(u_, kA);
    const NormScan<Algebra> scan(algebra, u_);
    size_ = binade(scan.largest);
    const Mask usable = scan.finite && !is_zero(scan.largest);
    algebra.fill(u_, [&](At at) { return select(usable, u_[at] * size_.scale, identity(at)); });
    const Index status = select(iterate(), Index(kNotConverged), Index(0));
    info_ = select(scan.finite, status, Index(kNotFinite));
    algebra.report(info_);
  }

  BATCHLA_INLINE void deliver_factors() {
    form_p();
    deliver(algebra_, kX, info_, entries(u_));
    deliver(algebra_, kPositive, info_, [&](At at) { return e_[at] * size_.unit; });
  }

  // If U is a reflection, it is reflected once more, along P's least eigenvector.
  BATCHLA_INLINE void deliver_rotation() {
    const Real sign = sign_of_determinant();
    const Mask reflects = is_zero(info_) && Real(0) > sign;
    if (algebra_.needs(reflects)) {
      form_p();
      find_least_vector(reflects);
      const auto v = [&](int i) { return algebra_.line(0, i); };
      const Real squares =
          algebra_.sum([&](At at) { return at.diagonal ? v(at.i) * v(at.i) : T(0); });
      const Real factor = quotient(Real(-2), squares);
      algebra_.share([&] {
        algebra_.set_left(0, entries(u_));
        algebra_.set_right(0, [&](At at) { return v(at.i) * factor * v(at.j); });
      });
      algebra_.set_product(u_, entries(u_), reflects);
    }
    deliver(algebra_, kX, info_, entries(u_));
  }

 private:
  static BATCHLA_INLINE T identity(At at) { return T(Real(at.diagonal)); }

  // An error below this needs one more step that squares it. The sums' own errors stay below it.
  BATCHLA_INLINE Real tolerance() const {
    return larger<Part>(sizeof(Part) == 4 ? 0x1p-13 : 0x1p-28, 4 * kRoundoff<T> * algebra_.order());
  }

  // e = X^H X - shift I
  BATCHLA_INLINE void form_gram(Part shift, Mask wanted) {
    algebra_.share([&] { algebra_.set_right(0, entries(u_)); });
    algebra_.set_gram(e_, [&](At at) { return T(Real(at.diagonal ? -shift : 0)); }, wanted);
  }

  // Scales X so that no singular value is above 1.2, and a multiple of a unitary matrix has them at
  // 1. No eigenvalue of X^H X is further from their mean than that matrix is from the mean's.
  BATCHLA_INLINE void start() {
    form_gram(0, is_zero(Real(0)));
    const Real mean = quotient(real_trace(algebra_, e_), Real(algebra_.order()));
    const Real spread = square_root(algebra_.sum(
        [&](At at) { return plus_square(Real(0), at.diagonal ? e_[at] - T(mean) : e_[at]); }));
    const Real factor = reciprocal_root(multiply_add(spread, Real(0.7), mean));
    algebra_.fill(u_, [&](At at) { return u_[at] * factor; });
    algebra_.fill(e_, [&](At at) { return e_[at] * (factor * factor) - identity(at); });
  }

  // Returns the matrices that did not converge.
  BATCHLA_INLINE Mask iterate() {
    start();
    Mask active = is_zero(Real(0));
    BATCHLA_KEEP_ROLLED
    for (int step = 1;; ++step) {
      const Real error = square_root(squared_norm(algebra_, e_));
      const Real c =
          select(error > Real(0.875), Real(0.85), multiply_add(error, Real(0.4), Real(0.5)));
      algebra_.share(
          [&] { algebra_.set_left(0, entries(u_)), algebra_.set_right(0, entries(e_)); });
      // Added one by one, tiny terms would be rounded the same way in step after step.
      algebra_.add_multiple_of_product(u_, select(active, -c, Real(0)), e_, active);
      active = active && !(tolerance() > error);
      if (!algebra_.needs(active) || step == kMostSteps) return active;
      if (step % kStepsToGrow == kFirstPerturbed) perturb(step, active);
      form_gram(1, active);
    }
  }

  // At first by the identity, which gives a semidefinite matrix the identity as its U.
  BATCHLA_INLINE void perturb(int step, Mask wanted) {
    algebra_.fill(u_, [&](At at) {
      const int draw = int(scrambled(at.i + (step << 16), at.j) >> 24) - 128;
      const Part change = step == kFirstPerturbed ? Part(at.diagonal) : draw * Part(1. / 64);
      return select(wanted, u_[at] + T(Real(change * kRoundoff<T>)), u_[at]);
    });
  }

  // e = the Hermitian part of U^H A, for the scaled A.
  BATCHLA_INLINE void form_p() {
    algebra_.load(e_, kA);
    algebra_.share([&] {
      algebra_.template set_left<true>(0, entries(u_));
      algebra_.set_right(0, [&](At at) { return e_[at] * size_.scale; });
    });
    algebra_.set_product(e_, zeros<T>(), is_zero(Real(0)));
    algebra_.share([&] { algebra_.set_right(0, entries(e_)); });
    algebra_.fill(e_, [&](At at) { return hermitian_mean(e_[at], algebra_.right(at.j, at.i)); });
  }

  // Eliminating with a pivot that has its own sign added leaves an orthogonal matrix orthogonal,
  // and changes its determinant by that sign. So no rows need be exchanged.
  BATCHLA_INLINE Real sign_of_determinant() {
    constexpr int kRow = 0, kColumn = 1, kPivot = 2;
    Real sign = 1;
    algebra_.fill(e_, entries(u_));
    for (int k = 0; k < algebra_.order(); ++k) {
      algebra_.share([&] {
        algebra_.each([&](At at) {
          if (at.i == k) algebra_.line(kRow, at.j) = e_[at];
          if (at.j == k) algebra_.line(kColumn, at.i) = e_[at];
          if (at.diagonal && at.i == k) algebra_.line(kPivot, 0) = e_[at];
        });
      });
      const Real pivot = algebra_.line(kPivot, 0), inverse = reciprocal(pivot + sign_of(pivot));
      sign = sign * sign_of(pivot);
      algebra_.fill(e_, [&](At at) {
        return minus_product(e_[at], algebra_.line(kColumn, at.i) * inverse,
                             algebra_.line(kRow, at.j));
      });
    }
    return sign;
  }

  // Squares 2 |P| I - P until it has rank one, or until only values that rounding cannot tell from
  // the least are left. Its longest column goes to the first line.
  BATCHLA_INLINE void find_least_vector(Mask active) {
    const Real norm = square_root(squared_norm(algebra_, e_));
    algebra_.fill(e_, [&](At at) { return at.diagonal ? norm + norm - e_[at] : -e_[at]; });
    BATCHLA_KEEP_ROLLED
    for (int step = 0; step < kBits + 2 && algebra_.needs(active); ++step) {
      const Real factor = select(active, quotient(Real(1), real_trace(algebra_, e_)), Real(1));
      algebra_.fill(e_, [&](At at) { return e_[at] * factor; });
      const Real others = Real(1) - squared_norm(algebra_, e_);
      algebra_.share(
          [&] { algebra_.set_left(0, entries(e_)), algebra_.set_right(0, entries(e_)); });
      algebra_.set_product(e_, [&](At at) { return select(active, T(0), e_[at]); }, active);
      active = active && others > tolerance();
    }
    const Real most = algebra_.largest([&](At at) { return at.diagonal ? e_[at] : T(0); });
    const Real column = algebra_.largest(
        [&](At at) { return at.diagonal ? select(e_[at] == most, Real(at.j), Real(0)) : Real(0); });
    algebra_.share([&] {
      algebra_.each([&](At at) {
        const Mask chosen = Real(at.j) == column;
        if (any(chosen)) algebra_.line(0, at.i) = select(chosen, e_[at], algebra_.line(0, at.i));
      });
    });
  }

  Algebra& algebra_;
  Square u_, e_;
  Binade<Real> size_;
  Index info_;
};

}  // namespace batchla::polynomial
