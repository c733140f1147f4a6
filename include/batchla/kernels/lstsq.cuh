// The entry point of least squares.
#pragma once

#include "batchla/algorithms/lstsq/lane.hpp"
#include "batchla/algorithms/lstsq/shared.cuh"
#include "batchla/algorithms/lstsq/team.cuh"
#include "batchla/kernels/jacobi.cuh"
#include "batchla/kernels/lane_operands.cuh"
#include "batchla/routines/rank.cuh"

namespace batchla::gpu {

// The whole of it, QR too.
template <class T, Spec S>
BATCHLA_INLINE void run_lane_lstsq(Group<S> group, const Call& call) {
  using Real = RealOf<T>;
  constexpr LaneLayout kLayout{S};
  const LaneOperands<T, S> operands(group, call);
  const Tile<T, S, S.rows, S.width> rhs(group, kLayout.second);
  operands.a.fetch(call, kA);
  rhs.fetch(call, kB);
  group.finish_copies();
  routines::Matrix<T, S.rows, S.cols> a;
  routines::Matrix<T, S.rows, S.width> b;
  routines::Matrix<T, S.cols, S.width> x;
  routines::Matrix<Real, S.width> residuals;
  routines::Matrix<Real, S.cols> values;
  routines::Matrix<int, 1> rank;
  routines::fill(a, operands.a), routines::fill(b, rhs);
  operands.report(
      routines::lstsq<S.flags & kSpectrum>(a, b, x, residuals, rank, values, call.cutoff));
  operands.set_rank(rank(0));
  if (!operands.live) return;
  routines::put(operands.template at<T>(kX), x);
  routines::put(operands.template at<Real>(kResiduals), residuals);
  if constexpr (S.flags & kSpectrum) routines::put(operands.template at<Real>(kValues), values);
}

template <class T, Spec S>
BATCHLA_INLINE void run_lstsq(const Call& call, int) {
  if constexpr (S.routine == kLstsq || S.routine == kSharedSolve) {
    const Group<S> group = own_group<S, LaneLayout>();
    if (group.live(call) == 0) return;
    if constexpr (S.routine == kLstsq) {
      run_lane_lstsq<T, S>(group, call);
    } else {
      lane::SharedSolve<T, S>(group, call).run();
    }
  } else if constexpr (S.tier == kLaneTier) {
    run_lanes<T, S>(call, [&](const auto& operands) {
      lane::LeastSquares<T, lane::Fixed<S.cols>, lane::Fixed<S.width>>({}, {}).run(operands, call,
                                                                                   S.flags);
    });
  } else {
    run_with_jacobi<T, S, team::LeastSquares>(call);
  }
}

BATCHLA_KERNEL(run_lstsq, jacobi_min_blocks(kSpec))

}  // namespace batchla::gpu
