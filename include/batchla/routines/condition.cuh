// Condition estimates, and solves from a triangle, in one thread's registers. See matrix.cuh.
#pragma once

#include "batchla/algorithms/condition/lane.hpp"
#include "batchla/routines/lu.cuh"

namespace batchla::routines {

template <class A>
struct ConditionedLu : Lu<0, A> {
  RealOf<typename A::Element> rcond;

  BATCHLA_INLINE ConditionedLu(const A& matrix, double least)
      : Lu<0, A>(matrix, Absent(), Absent()) {
    decltype(this->a) given;
    fill(given, matrix);
    rcond = lane::estimate_rcond(*this, lane::size_for_estimate(given), this->info);
    this->info = judged(this->info, rcond, least, A::kRows);
  }
};

template <int Flags, class A, class X>
BATCHLA_INLINE int rcond(const A& a, X& x) {
  const ConditionedLu<A> lu(a, 0);
  x(0) = lu.rcond;
  return lu.info;
}

// A traced function's numbers come as a pair, of which these use only the first.
template <int Flags, class A, class B>
BATCHLA_INLINE int conditioned_solve(const A& a, const B& b, B& x, double least = 0, double = 0) {
  return solve_with<0>(ConditionedLu<A>(a, least), b, x);
}

template <int Flags, class A>
BATCHLA_INLINE int conditioned_invert(const A& a, A& x, double least = 0, double = 0) {
  return solve_with<0>(ConditionedLu<A>(a, least), Identity<A>(), x);
}

template <int Flags, class A, class B>
BATCHLA_INLINE int symmetric_solve(const A& a, const B& b, B& x, double least = 0, double = 0) {
  using T = typename A::Element;
  A whole;
  fill(whole, [&](int i, int j) {
    const bool is_read = Flags & kUpper ? i <= j : i >= j;
    const T y = is_read ? a(i, j) : a(j, i);
    return Flags & kTranspose ? y : i == j ? T(real_part(y)) : conjugate_if(!is_read, y);
  });
  return least > 0 ? conditioned_solve<0>(whole, b, x, least)
                   : lu_solve<0>(whole, Absent(), Absent(), b, x);
}

}  // namespace batchla::routines
