// The exponential and the polar decomposition in one thread's registers. See matrix.cuh.
#pragma once

#include "batchla/algorithms/polynomial/lane.hpp"
#include "batchla/routines/qr.cuh"
#include "batchla/routines/spectral.cuh"

namespace batchla::routines {

// `second` is the routine's second input or output, if it has one.
template <int Routine, class A>
BATCHLA_INLINE int run_polynomial(A a, A& second, A& x) {
  using T = typename A::Element;
  int info;
  const Operands<T> operands{elements_of(a), elements_of(x), elements_of(second), {}, {}, &info};
  lane::run_polynomial<T, Routine>(operands, lane::Fixed<A::kRows>());
  return info;
}

template <int Flags, class A>
BATCHLA_INLINE int expm(const A& a, A& x) {
  return run_polynomial<kExpm>(a, x, x);
}

template <int Flags, class A>
BATCHLA_INLINE int expm_derivative(const A& a, A e, A& x) {
  return run_polynomial<kExpmDerivative>(a, e, x);
}

template <int Flags, class A>
BATCHLA_INLINE int nearest_rotation(const A& a, A& x) {
  return run_polynomial<kNearestRotation>(a, x, x);
}

// A tall A = Q R has the factors Q U and P, from those of R. A wide one has its transpose's U.
template <int Flags, class A, class P>
BATCHLA_INLINE int polar(const A& a, A& u, P& p) {
  using T = typename A::Element;
  constexpr int kM = A::kRows, kN = A::kCols;
  int info;
  if constexpr (Flags & kTranspose || kM < kN) {
    constexpr int kSide = Flags & kTranspose ? kM : smaller(kM, kN);
    Matrix<T, kN, kM> turned_u;
    Matrix<T, kSide, kSide> turned_p;
    info = polar<0>(transposed(a), turned_u, turned_p);
    u = transposed(turned_u);
    if constexpr (Flags & kTranspose) {
      p = transposed(turned_p);
    } else {
      P rough;
      product<0>(adjoint_of(u), a, rough);
      fill(p, [&](int i, int j) { return hermitian_mean(rough(i, j), rough(j, i)); });
    }
  } else if constexpr (kM > kN) {
    A q;
    P r, square_u;
    form_q<0>(a, Absent(), Absent(), q, r);
    info = polar<0>(r, square_u, p);
    product<0>(q, square_u, u);
  } else {
    info = run_polynomial<kPolar>(a, p, u);
  }
  return info;
}

}  // namespace batchla::routines
