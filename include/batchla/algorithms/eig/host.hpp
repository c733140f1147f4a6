// General eigenproblems on the host, with a matrix in each lane of a vector.
#pragma once

#include "batchla/algorithms/eig/problem.hpp"
#include "batchla/cpu/dtypes.hpp"
#include "batchla/cpu/gathered.hpp"

namespace batchla::cpu {

// The call's kWork has `lane_bytes` for `eig_elements`.
template <class T>
__attribute__((flatten, noinline)) void run_eig(const Call& call) {
  using Vector = Packed<T>;
  using Real = RealOf<Vector>;
  using C = Complex<Real>;
  Solo solo;
  for (int64 first = 0; first < call.count; first += Real::kLanes) {
    const LaneOperands<Real> operands{call, first};
    eig::Problem<Vector, Solo, int> problem(solo, vectors_at<Vector>(call.operands[kWork].data),
                                            call.operands[kA].rows, call.routine, call.flags);
    const auto a = operands.values(kA);
    operands.report(problem.solve([&](int i, int j) { return a.template load<Vector>(i, j); }));
    if (call.routine == kSchur) {
      const auto form = operands.values(kForm), z = operands.values(kX);
      problem.each_of_form(
          [&](Vector x, Vector y, int i, int j) { form.store(x, i, j), z.store(y, i, j); });
      continue;
    }
    const auto values = operands.values(kValues);
    problem.each_value([&](C x, int j) { values.store(x, j); });
    if (!(call.flags & kVectors)) continue;
    const auto vectors = operands.values(kX);
    problem.each_of_vectors([&](C x, int i, int j) { vectors.store(x, i, j); });
  }
}

}  // namespace batchla::cpu
