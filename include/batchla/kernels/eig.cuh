// The entry point of the general eigenproblems.
#pragma once

#include "batchla/algorithms/eig/problem.hpp"
#include "batchla/kernels/entry.cuh"
#include "batchla/math/matrix.hpp"
#include "batchla/simt/members.cuh"

namespace batchla::gpu {

template <class T, Spec S, class Extent>
BATCHLA_INLINE void solve_eig(const Position<S>& position, T* memory, Extent n) {
  using C = ComplexOf<T>;
  constexpr EigLayout kLayout{S};
  Members<S> team(position.group, kLayout.reductions);
  eig::Problem<T, Members<S>, Extent> problem(team, memory, n, S.routine, S.flags);
  const Strided<T> a = position.template at<T>(kA);
  bool is_done = false;
  if constexpr (S.routine == kRepairEig) {
    is_done = problem.adopt(a, position.template at<C>(kC), position.template at<T>(kB)) &&
              position.call.prior(position.index) == 0;
    team.sync();
  }
  position.report(is_done ? 0 : problem.solve(a));
  position.group.sync();  // A team past the batch's end has read the last matrix, which may go now.
  if (!position.live) return;
  if constexpr (S.routine == kSchur) {
    const Strided<T> form = position.template at<T>(kForm), z = position.template at<T>(kX);
    problem.each_of_form([&](T x, T y, int i, int j) { form(i, j) = x, z(i, j) = y; });
  } else {
    const Strided<C> values = position.template at<C>(kValues), v = position.template at<C>(kX);
    problem.each_value([&](C x, int j) { values(j) = x; });
    if (!(S.flags & kVectors) || (S.routine == kRepairEig && !position.call.has(kX))) return;
    problem.each_of_vectors([&](C x, int i, int j) { v(i, j) = x; });
  }
}

template <class T, Spec S>
BATCHLA_INLINE void run_eig(const Call& call, int) {
  constexpr EigLayout kLayout{S};
  const Group<S> group = own_group<S, EigLayout>();
  if (group.live(call) == 0) return;
  const Position<S> position(group, call);
  if constexpr (S.tier == kBlockTier) {
    solve_eig<T, S>(position, &position.template at<T>(kWork)(), call.operands[kA].rows);
  } else {
    T* const memory = group.template shared<T>(kLayout.matrices) + group.team() * kLayout.stride;
    solve_eig<T, S>(position, memory, lane::Fixed<S.rows>());
  }
}

BATCHLA_KERNEL(run_eig, 0)

}  // namespace batchla::gpu
