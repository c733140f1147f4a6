// Functions of Hermitian matrices in one thread's registers, and the generalised eigenproblem. See
// matrix.cuh. Those with a floor and an exponent take them last, as numbers.
#pragma once

#include "batchla/math/function.hpp"
#include "batchla/routines/spectral.cuh"

namespace batchla::routines {

// A = V diag(w) V^H
template <int Flags, class A>
struct Eigenbasis {
  using T = typename A::Element;
  using Real = RealOf<T>;
  static constexpr int kN = A::kRows;

  Matrix<Real, kN> w;
  A v;
  int info;

  BATCHLA_INLINE explicit Eigenbasis(const A& a) { info = eigh<Flags | kVectors>(a, w, v); }

  BATCHLA_INLINE Real largest() const { return larger(-w(0), w(kN - 1)); }

  BATCHLA_INLINE void check_domain(const RealFunction<Real>& f) {
    bool admitted = true;
    repeat<kN>([&](int k) { admitted &= f.admits(w(k), largest(), kN); });
    if (info == 0 && !admitted) info = outside_domain(kN);
  }

  // x = left V^H, which is Hermitian, or with a `sign` of -1 skew.
  template <class Left>
  BATCHLA_INLINE int deliver_product(A& x, Left left, Real sign = 1) const {
    fill(x, [&](int i, int j) {
      T sum = T(0);
      if (j <= i) repeat<kN>([&](int k) { sum = plus_inner(sum, v(j, k), left(i, k)); });
      return sum;
    });
    const A lower = x;
    deliver(x, info == 0, [&](int i, int j) {
      if (i != j) return i > j ? lower(i, j) : conjugate(lower(j, i)) * sign;
      return sign > 0 ? T(real_part(lower(i, i))) : lower(i, i) - T(real_part(lower(i, i)));
    });
    return info;
  }

  // x = V (weights * V^H (E + sign E^H) V) V^H, where the weights are symmetric.
  template <class Weight>
  BATCHLA_INLINE int weigh(const A& e, A& x, Real sign, Weight weight) const {
    A h, moved;
    fill(h, [&](int i, int j) { return e(i, j) + conjugate(e(j, i)) * sign; });
    product<0>(h, v, moved);
    product<0>(adjoint_of(v), moved, x);
    fill(x, [&](int i, int j) { return j <= i ? x(i, j) * weight(i, j) : T(0); });
    fill(h, [&](int i, int j) {
      if (i != j) return i > j ? x(i, j) : conjugate(x(j, i)) * sign;
      return (x(i, i) + conjugate(x(i, i)) * sign) * Real(0.5);
    });
    product<0>(v, h, moved);
    return deliver_product(x, moved, sign);
  }
};

template <int Flags, class A>
BATCHLA_INLINE int hermitian_function(const A& a, A& x, double floor, double exponent = 0) {
  using Real = RealOf<typename A::Element>;
  const RealFunction<Real> f(Flags, floor, exponent);
  Eigenbasis<Flags, A> basis(a);
  basis.check_domain(f);
  fill(basis.w, [&](int k, int) { return f(basis.w(k)); });
  return basis.deliver_product(x, [&](int i, int k) { return basis.v(i, k) * basis.w(k); });
}

// Only the first derivative has a form for one thread.
template <int Flags, class A>
BATCHLA_INLINE int function_derivative(const A& a, const A& e, Absent, Absent, A& x, double floor,
                                       double exponent = 0) {
  using Real = RealOf<typename A::Element>;
  const RealFunction<Real> f(Flags, floor, exponent);
  Eigenbasis<Flags, A> basis(a);
  basis.check_domain(f);
  typename RealFunction<Real>::Point points[A::kRows];
  repeat<A::kRows>([&](int k) { points[k] = f.point(basis.w(k)); });
  return basis.weigh(e, x, 1,
                     [&](int i, int j) { return f.slope(points[i], points[j]) * Real(0.5); });
}

template <int Flags, class A>
BATCHLA_INLINE int skew_solve(const A& a, const A& e, A& x) {
  const Eigenbasis<Flags, A> basis(a);
  return basis.weigh(
      e, x, -1, [&](int i, int j) { return over_sum(basis.w(i), basis.w(j), basis.largest()); });
}

// With B = L L^H, the vectors are L^-H times those of L^-1 A L^-H.
template <int Flags, class A, class Values, class Vectors>
BATCHLA_INLINE int generalized_eigh(const A& a, const A& metric, Values& values,
                                    Vectors&& vectors) {
  using T = typename A::Element;
  constexpr int kLower = kTriangular | kFactored;
  const Triangle<Flags, A> factor(metric, Absent());
  const A read = transposed<kTurned<Flags>>(a);
  A l, c, z;
  fill(l, factor.a);
  fill(c, [&](int i, int j) {
    const int row = larger(i, j), col = smaller(i, j);
    return conjugate_if(i < j,
                        entry_of<T>(kAsRead<Flags>, row, col, [&] { return read(row, col); }));
  });
  triangular_solve<kLower>(l, c, z);
  triangular_solve<kLower>(l, adjoint_of(z), c);
  const int reduced = eigh<kHermitian | (Flags & kVectors)>(c, values, z);
  const int info = pencil_info(factor.info, A::kRows, reduced);
  deliver(values, info == 0, values);
  if constexpr (Flags & kVectors) {
    triangular_solve<kLower | kUpper>(adjoint_of(l), z, c);
    deliver(vectors, info == 0, c);
  }
  return info;
}

}  // namespace batchla::routines
