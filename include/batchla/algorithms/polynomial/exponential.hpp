// X = exp(A), as Taylor's polynomial of A / 2^s, squared s times.
//
// The norms of A, A^2 and A^3 choose each matrix's degree and s. The polynomial is evaluated by
// Horner's rule in A^3, after Paterson and Stockmeyer. A diagonal element is held as its distance
// from 1 for as long as it is near 1, so a matrix that is scaled more than its eigenvalues need
// loses no digits. Once it is not, a triangular matrix's is worked out afresh after each squaring,
// as Al-Mohy and Higham advise.
//
// With two parts, each matrix is the pair of a value and its derivative in the direction kB, and
// the result is that derivative.
#pragma once

#include "batchla/algorithms/polynomial/algebra.hpp"

namespace batchla::polynomial {

template <int Parts, class Algebra>
class Exponential {
  using T = typename Algebra::Element;
  using Square = typename Algebra::Square;
  using Real = RealOf<T>;
  using Part = typename Traits<T>::Part;
  using Index = IndexOf<T>;
  using Mask = MaskOf<T>;

  // A degree is three times a count of Horner's steps.
  static constexpr int kMostSteps = sizeof(Part) == 4 ? 4 : 6;
  // The lines hold what each diagonal element lacks, 0 or 1, and its logarithm in a triangle.
  static constexpr int kOffsets = 0, kLogarithms = 1;

 public:
  BATCHLA_INLINE explicit Exponential(Algebra& algebra) : algebra_(algebra) {
    each_part(
        [&](int p) { algebra.reserve(a_[p]), algebra.reserve(a2_[p]), algebra.reserve(x_[p]); });
  }

  BATCHLA_INLINE void run() {
    each_part([&](int p) { algebra_.load(a_[p], p == 0 ? kA : kB); });
    const NormScan<Algebra> scan(algebra_, a_[0]);
    const Mask triangular = is_triangular();
    // No power of a matrix this small overflows.
    const auto size =
        binade(select(scan.finite, maximum(scan.largest * Real(0.0625), Real(0.5)), Real(0.5)));
    scale(a_[0], size.scale);
    squarings_ = size.exponent;
    form_powers();
    halve_until_in_reach(scan.finite);
    sum_series();
    square_repeatedly(triangular);

    const Index info = select(scan.finite, Index(0), Index(kNotFinite));
    algebra_.report(info);
    deliver(algebra_, kX, info,
            [&](At at) { return Parts == 1 ? with_offset(at) : x_[Parts - 1][at]; });
  }

 private:
  // The squared norms of a matrix's first three powers.
  struct Norms {
    Real first, second, third;

    // Whether |A^k| <= 8 reach^k for every k.
    BATCHLA_INLINE Mask within(double reach) const {
      const double square = reach * reach;
      return !(first > Real(64 * square) || second > Real(64 * square * square) ||
               third > Real(square * square * square));
    }
  };

  // Up to where the terms that so many steps leave out are below the roundoff. A derivative's terms
  // fall more slowly.
  static BATCHLA_INLINE constexpr double reach(int steps) {
    constexpr double kSingle[] = {0.0101, 0.233, 0.759, 1.47};
    constexpr double kDouble[] = {1.2e-5, 8.1e-3, 0.081, 0.276, 0.6, 1.04};
    return (sizeof(Part) == 4 ? kSingle : kDouble)[steps - 1] * (Parts == 1 ? 1 : 0.6);
  }

  static BATCHLA_INLINE Real coefficient(int k) {
    double factorial = 1;
    BATCHLA_UNROLL
    for (int factor = 2; factor <= 3 * kMostSteps; ++factor) factorial *= factor <= k ? factor : 1;
    return Part(1 / factorial);
  }

  template <class Visit>
  static BATCHLA_INLINE void each_part(Visit visit) {
    BATCHLA_UNROLL
    for (int p = 0; p < Parts; ++p) visit(p);
  }

  BATCHLA_INLINE void scale(Square& x, Real factor) {
    if (algebra_.needs(!(factor == Real(1))))
      algebra_.fill(x, [&](At at) { return x[at] * factor; });
  }

  // Each part starts from `start(part, at)`.
  template <class Start>
  BATCHLA_INLINE void set_product(Square (&x)[Parts], Mask wanted, Start start) {
    each_part([&](int p) {
      algebra_.set_product(x[p], [&](At at) { return start(p, at); }, wanted, 0, p);
    });
    if constexpr (Parts == 2) algebra_.set_product(x[1], entries(x[1]), wanted, 1, 0);
  }

  BATCHLA_INLINE void set_left(const Square (&x)[Parts]) {
    each_part([&](int p) { algebra_.set_left(p, entries(x[p])); });
  }

  BATCHLA_INLINE void set_right(const Square (&x)[Parts]) {
    each_part([&](int p) { algebra_.set_right(p, entries(x[p])); });
  }

  BATCHLA_INLINE Mask is_triangular() {
    const Real below =
        algebra_.largest([&](At at) { return at.i > at.j ? largest_part(a_[0][at]) : Real(0); });
    const Real above =
        algebra_.largest([&](At at) { return at.i < at.j ? largest_part(a_[0][at]) : Real(0); });
    return is_zero(below) || is_zero(above);
  }

  // A^3 goes to x.
  BATCHLA_INLINE void form_powers() {
    const auto multiply = [&](Square(&x)[Parts]) {
      set_product(x, is_zero(Real(0)), [](int, At) { return T(0); });
    };
    algebra_.share([&] { set_left(a_), set_right(a_); });
    multiply(a2_);
    algebra_.share([&] { set_right(a2_); });
    multiply(x_);
  }

  // The direction is not halved with the matrix, but at each squaring, so it cannot underflow.
  BATCHLA_INLINE void halve_until_in_reach(Mask finite) {
    norms_ = {squared_norm(algebra_, a_[0]), squared_norm(algebra_, a2_[0]),
              squared_norm(algebra_, x_[0])};
    Real factor = 1;
    BATCHLA_KEEP_ROLLED
    for (Mask too_large; any(too_large = finite && !norms_.within(reach(kMostSteps)));) {
      const Real half = select(too_large, Real(0.5), Real(1)), quarter = half * half;
      norms_ = {norms_.first * quarter, norms_.second * (quarter * quarter),
                norms_.third * (quarter * quarter * quarter)};
      factor = factor * half;
      squarings_ = select(too_large, squarings_ + Index(1), squarings_);
    }
    scale(a_[0], factor), scale(a2_[0], factor * factor), scale(x_[0], factor * factor * factor);
    if constexpr (Parts == 2) scale(a2_[1], factor), scale(x_[1], factor * factor);
  }

  // The terms of the degrees k to k + 2, over A^k. The series' first is left to the offsets.
  struct Terms {
    Real constant, linear, quadratic;

    BATCHLA_INLINE explicit Terms(int k)
        : constant(k ? coefficient(k) : Real(0)),
          linear(coefficient(k + 1)),
          quadratic(coefficient(k + 2)) {}
  };

  BATCHLA_INLINE T plus_terms(T x, const Terms& terms, int p, At at) const {
    const T sum =
        plus_multiple(plus_multiple(x, a2_[p][at], terms.quadratic), a_[p][at], terms.linear);
    return at.diagonal && p == 0 ? sum + T(terms.constant) : sum;
  }

  BATCHLA_INLINE void sum_series() {
    Terms last(0);
    Real cubic = coefficient(3);
    BATCHLA_UNROLL
    for (int step = 1; step < kMostSteps; ++step) {
      const Mask taken = !norms_.within(reach(step));
      const Terms terms(3 * step);
      last.constant = select(taken, terms.constant, last.constant);
      last.linear = select(taken, terms.linear, last.linear);
      last.quadratic = select(taken, terms.quadratic, last.quadratic);
      cubic = select(taken, coefficient(3 * step + 3), cubic);
    }
    algebra_.share([&] {
      set_right(x_);
      algebra_.each_diagonal([&](At at) {
        algebra_.line(kOffsets, at.i) = T(1), algebra_.line(kLogarithms, at.i) = a_[0][at];
      });
    });
    each_part([&](int p) {
      algebra_.fill(x_[p], [&](At at) { return plus_terms(x_[p][at] * cubic, last, p, at); });
    });
    BATCHLA_UNROLL
    for (int step = kMostSteps - 1; step > 0; --step) {
      const Mask taken = !norms_.within(reach(step));
      if (!algebra_.needs(taken)) continue;
      const Terms terms(3 * step - 3);
      algebra_.share([&] { set_left(x_); });
      set_product(x_, taken, [&](int p, At at) {
        return select(taken, plus_terms(T(0), terms, p, at), x_[p][at]);
      });
    }
  }

  BATCHLA_INLINE T with_offset(At at) const {
    return at.diagonal ? x_[0][at] + algebra_.line(kOffsets, at.i) : x_[0][at];
  }

  BATCHLA_INLINE void settle_diagonal(Mask changed, Mask triangular) {
    algebra_.each_diagonal([&](At at) {
      T &x = x_[0][at], &offset = algebra_.line(kOffsets, at.i);
      T& logarithm = algebra_.line(kLogarithms, at.i);
      const Mask far = changed && (is_zero(offset) || largest_part(x) > Real(0.5));
      x = select(far, x + offset, x), offset = select(far, T(0), offset);
      if (any(far && triangular)) x = select(far && triangular, exponential(logarithm), x);
      logarithm = logarithm + logarithm;
    });
  }

  // With the offsets in D, (X + D)^2 - D = (X + D) X + X D.
  BATCHLA_INLINE void square_repeatedly(Mask triangular) {
    Mask taken = is_zero(Real(0));
    BATCHLA_KEEP_ROLLED
    for (int done = 0;; ++done) {
      const Mask changed = taken;
      taken = squarings_ > Index(done);
      const bool goes_on = algebra_.needs(taken);
      if constexpr (Parts == 2) scale(x_[1], select(taken, Real(0.5), Real(1)));
      algebra_.share([&] {
        settle_diagonal(changed, triangular);
        if (!goes_on) return;
        algebra_.set_left(0, [&](At at) { return with_offset(at); });
        if constexpr (Parts == 2) algebra_.set_left(1, entries(x_[1]));
        set_right(x_);
      });
      if (!goes_on) return;
      set_product(x_, taken, [&](int p, At at) {
        return x_[p][at] * select(taken, real_part(algebra_.line(kOffsets, at.j)), Real(1));
      });
    }
  }

  Algebra& algebra_;
  Square a_[Parts], a2_[Parts], x_[Parts];
  Norms norms_;
  Index squarings_;
};

}  // namespace batchla::polynomial
