// The routines that are made from singular values, in one thread's registers. See matrix.cuh.
//
// Those with tolerances take them last, as numbers, which serve where the operands are absent.
#pragma once

#include "batchla/algorithms/lstsq/lane.hpp"
#include "batchla/math/condition.hpp"
#include "batchla/routines/lu.cuh"
#include "batchla/routines/qr.cuh"
#include "batchla/routines/spectral.cuh"

namespace batchla::routines {

// A copy of what is read of a matrix, at a size near 1, so that its norms and values are in range.
template <int Flags, class A>
struct Scaled {
  using T = typename A::Element;
  A a;
  Binade<RealOf<T>> size;

  BATCHLA_INLINE explicit Scaled(const A& matrix) {
    RealOf<T> largest = 0;
    fill(a, [&](int i, int j) {
      const T x = entry_of<T>(Flags & kHermitian, i, j, [&] { return matrix(i, j); });
      largest = maximum(largest, largest_part(x));
      return x;
    });
    size = binade(largest);
    fill(a, [&](int i, int j) { return a(i, j) * size.scale; });
  }
};

// The thin SVD of that copy.
template <int Flags, class A>
struct ScaledSvd : Scaled<Flags, A> {
  using T = typename A::Element;
  using Real = RealOf<T>;
  static constexpr int kSteps = smaller(A::kRows, A::kCols);

  Matrix<T, A::kRows, kSteps> u;
  Matrix<Real, kSteps> s;
  Matrix<T, kSteps, A::kCols> vh;
  int info, rank = 0;

  BATCHLA_INLINE explicit ScaledSvd(const A& matrix, Real cutoff = 0, Real atol = 0)
      : Scaled<Flags, A>(matrix) {
    if constexpr (Flags & kVectors) {
      info = svd<Flags&(kHermitian | kVectors)>(this->a, u, s, vh);
    } else {
      info = svd<Flags & kHermitian>(this->a, Absent(), s, Absent());
    }
    const Real least = rank_threshold(Flags, cutoff, atol, s(0), this->size.scale);
    repeat<kSteps>([&](int k) { rank += s(k) > least; });
  }

  // Divides each row by its singular value of the matrix itself, or clears it past the rank.
  template <class X>
  BATCHLA_INLINE X divided(X x) const {
    fill(x, [&](int k, int j) {
      return k < rank ? quotient_at_scale(x(k, j), s(k), this->size.unit) : T(0);
    });
    return x;
  }
};

BATCHLA_INLINE double tolerance(Absent, double number) { return number; }

template <class Real>
BATCHLA_INLINE Real tolerance(const Matrix<Real, 1>& operand, double) {
  return operand(0);
}

template <int Flags, class A, class Cutoff, class Atol, class X>
BATCHLA_INLINE int pinv(const A& a, const Cutoff& cutoffs, const Atol& atols, X& x,
                        double cutoff = 0, double atol = 0) {
  constexpr bool kWide = A::kRows < A::kCols;
  const auto tall = transposed<kWide>(a);
  const ScaledSvd<Flags | kVectors, decltype(transposed<kWide>(a))> svd(
      tall, tolerance(cutoffs, cutoff), tolerance(atols, atol));
  decltype(adjoint_of(tall)) inverse;
  product<0>(adjoint_of(svd.divided(svd.vh)), adjoint_of(svd.u), inverse);
  x = transposed<kWide>(inverse);
  return svd.info;
}

template <int Flags, class A, class Cutoff, class Atol, class Rank>
BATCHLA_INLINE int matrix_rank(const A& a, const Cutoff& cutoffs, const Atol& atols, Rank& rank,
                               double cutoff = 0, double atol = 0) {
  const ScaledSvd<Flags, A> svd(a, tolerance(cutoffs, cutoff), tolerance(atols, atol));
  rank(0) = svd.info ? -1 : svd.rank;
  return svd.info;
}

template <int Routine, int Flags, class A, class X>
BATCHLA_INLINE int cond_from_values(const A& a, X& x) {
  const ScaledSvd<0, A> svd(a);
  const auto ratio = condition_from_values<typename X::Element>(Routine, Flags, svd.kSteps, svd.s);
  x(0) = condition_number(ratio, svd.info);
  return svd.info;
}

template <int Flags, class A, class X>
BATCHLA_INLINE int cond(const A& a, X& x) {
  return cond_from_values<kCond, Flags>(a, x);
}

template <int Flags, class A, class X>
BATCHLA_INLINE int frobenius_cond(const A& a, X& x) {
  return cond_from_values<kFrobeniusCond, Flags>(a, x);
}

template <int Flags, class A, class X>
BATCHLA_INLINE int nuclear_cond(const A& a, X& x) {
  return cond_from_values<kNuclearCond, Flags>(a, x);
}

template <int Flags, class A, class X>
BATCHLA_INLINE int sum_cond(const A& a, X& x) {
  using Real = typename X::Element;
  const Scaled<0, A> scaled(transposed<bool(Flags & kTranspose)>(a));
  A inverse;
  const int info = smaller(lu_invert<0>(scaled.a, Absent(), Absent(), inverse), 0);
  x(0) = condition_number(
      column_norm<Real>(Flags, A::kRows, scaled.a) * column_norm<Real>(Flags, A::kRows, inverse),
      info);
  return info;
}

template <int Flags, class A, class B, class X, class Residuals, class Rank, class Values>
BATCHLA_INLINE int lstsq(const A& a, const B& b, X& x, Residuals& residuals, Rank& rank,
                         Values&& values, double cutoff) {
  using T = typename A::Element;
  using Real = RealOf<T>;
  constexpr int m = A::kRows, n = A::kCols, k = B::kCols;
  if constexpr (m >= n) {
    Matrix<T, n, n> r;
    Matrix<Real, n> s;
    B c;
    int info;
    apply_q<kTranspose>(a, Absent(), Absent(), b, c, r);
    const Operands<T> operands{elements_of(r), elements_of(x),         elements_of(c),
                               elements_of(s), elements_of(residuals), &info,
                               &rank(0)};
    lane::LeastSquares<T, lane::Fixed<n>, lane::Fixed<k>>({}, {}).run(operands, n, k, cutoff,
                                                                      Flags);
    // Its own loop over the rows past R would not unroll.
    fill(residuals, [&](int j, int) {
      Real sum = residuals(j);
      repeat<m - n>([&](int i) { sum = plus_square(sum, c(n + i, j)); });
      return sum;
    });
    fill(values, s);
    return info;
  } else {
    const ScaledSvd<kVectors, A> svd(a, cutoff);
    B c;
    product<0>(adjoint_of(svd.u), b, c);
    product<0>(adjoint_of(svd.vh), svd.divided(c), x);
    // U is square, so what the solution leaves out of c is the whole residual.
    deliver(residuals, svd.info == 0, [&](int j, int) {
      Real sum = 0;
      repeat<m>([&](int i) { sum = plus_square(sum, i < svd.rank ? c(i, j) * Real(0) : c(i, j)); });
      return sum;
    });
    rank(0) = svd.info ? -1 : svd.rank;
    fill(values, [&](int i, int) { return svd.s(i) * svd.size.unit; });
    return svd.info;
  }
}

}  // namespace batchla::routines
