// The entry point of the functions of Hermitian matrices, and of their derivatives.
#pragma once

#include "batchla/algorithms/eigh/function.cuh"
#include "batchla/algorithms/eigh/weigh.cuh"
#include "batchla/kernels/lane_routine.cuh"
#include "batchla/routines/functions.cuh"

namespace batchla::gpu {

template <class T, Spec S>
BATCHLA_INLINE void run_team_function(Group<S> group, const Call& call) {
  if (group.live(call) == 0) return;
  const Position<S> position(group, call);
  team::eigh_input<T, S>(group).fetch(call, kA);
  group.finish_copies();
  const RealFunction<RealOf<T>> f(S.flags, call.cutoff, call.parameter);
  team::hermitian_function<T, S>(group, position.live, f, [&](int info, auto entry) {
    position.report(info);
    const auto x = position.template at<T>(kX);
    group.deal(position.live ? S.cols : 0, [&](int j) {
#pragma unroll 4
      for (int i = 0; i < S.cols; ++i) x(i, j) = info ? not_a_number<T>() : entry(i, j);
    });
  });
}

template <class T, Spec S>
BATCHLA_INLINE void run_function(const Call& call, int) {
  using namespace routines;
  if constexpr (S.tier == kLaneTier) {
    constexpr int kSecond = S.routine == kHermitianFunction ? kSlots : kB;
    run_in_registers<T, S, kSecond>(call, [&](const auto& a, auto& e, auto& x) {
      const double floor = call.cutoff, exponent = call.parameter;
      if constexpr (S.routine == kHermitianFunction) {
        return hermitian_function<S.flags>(a, x, floor, exponent);
      } else if constexpr (S.routine == kFunctionDerivative) {
        return function_derivative<S.flags>(a, e, Absent(), Absent(), x, floor, exponent);
      } else {
        return skew_solve<S.flags>(a, e, x);
      }
    });
  } else if constexpr (S.tier == kTeamTier && S.routine == kHermitianFunction) {
    run_team_function<T, S>(own_group<S, EighLayout>(), call);
  } else if constexpr (S.tier == kTeamTier && S.routine == kWeigh) {
    const Group<S> group = own_group<S, WeighLayout>();
    if (group.live(call)) team::weigh<T, S>(group, call);
  } else {
    static_assert(kHasKernel<S>);
  }
}

BATCHLA_KERNEL(run_function, kSpec.routine == kWeigh ? 0 : team::blocks_beside_window(kSpec))

}  // namespace batchla::gpu
