// General eigenproblems in one thread, which works in its local memory. See matrix.cuh.
#pragma once

#include "batchla/algorithms/eig/problem.hpp"
#include "batchla/routines/matrix.cuh"

namespace batchla::routines {

// Gives the solved problem to `use`, and returns info.
template <class T, int Routine, int Flags, class A, class Use>
BATCHLA_INLINE int with_eig(const A& a, Use use) {
  using Extent = lane::Fixed<A::kRows>;
  T memory[eig_elements(A::kRows, Flags)];
  Solo solo;
  batchla::eig::Problem<T, Solo, Extent> problem(solo, memory, Extent(), Routine, Flags);
  const int info = problem.solve([&](int i, int j) { return T(a(i, j)); });
  use(problem);
  return info;
}

template <int Flags, class A, class Values, class Vectors>
BATCHLA_INLINE int eig(const A& a, Values& values, Vectors&& vectors) {
  using C = typename Values::Element;
  return with_eig<typename A::Element, kEig, Flags>(a, [&](const auto& problem) {
    problem.each_value([&](C x, int j) { values(j) = x; });
    if constexpr (Flags & kVectors) {
      problem.each_of_vectors([&](C x, int i, int j) { vectors(i, j) = x; });
    }
  });
}

template <int Flags, class A, class Form>
BATCHLA_INLINE int schur(const A& a, Form& t, Form& z) {
  using T = typename Form::Element;
  return with_eig<T, kSchur, Flags>(a, [&](const auto& problem) {
    problem.each_of_form([&](T x, T y, int i, int j) { t(i, j) = x, z(i, j) = y; });
  });
}

template <int Flags, class A, class Form>
BATCHLA_INLINE int complex_schur(const A& a, Form& t, Form& z) {
  return schur<Flags>(a, t, z);
}

}  // namespace batchla::routines
