// General eigenproblems on the host, with a matrix in each lane of a vector.
#pragma once

#include "batchla/algorithms/eig/problem.hpp"
#include "batchla/cpu/gathered.hpp"
#include "batchla/cpu/limits.hpp"
#include "batchla/cpu/lone.hpp"

namespace batchla::cpu {

template <class Vector, class Operands>
__attribute__((flatten, noinline)) void solve_eig(const Operands& operands) {
  using C = ComplexOf<Vector>;
  const Call& call = operands.call;
  Solo solo;
  eig::Problem<Vector, Solo, int> problem(solo, aligned<Vector>(call.operands[kWork].data),
                                          call.operands[kA].rows, call.routine, call.flags);
  const auto a = operands.values(kA);
  operands.report(problem.solve([&](int i, int j) { return a.template load<Vector>(i, j); }));
  if (call.routine == kSchur) {
    const auto form = operands.values(kForm), z = operands.values(kX);
    problem.each_of_form(
        [&](Vector x, Vector y, int i, int j) { form.store(x, i, j), z.store(y, i, j); });
    return;
  }
  const auto values = operands.values(kValues);
  problem.each_value([&](C x, int j) { values.store(x, j); });
  if (!(call.flags & kVectors)) return;
  const auto vectors = operands.values(kX);
  problem.each_of_vectors([&](C x, int i, int j) { vectors.store(x, i, j); });
}

// The call's kWork has `lane_bytes` for `eig_elements`.
template <class T>
void run_eig(const Call& call) {
  using Real = Pack<RealOf<T>>;
  int64 first = 0;
  for (; first + 1 < call.count; first += Real::kLanes) {
    solve_eig<Packed<T>>(LaneOperands<Real>{call, first});
  }
  if (first < call.count) solve_eig<LoneOf<T>>(LoneOperands{call, first});
}

}  // namespace batchla::cpu
