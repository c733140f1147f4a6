// The entry point of the SVD family. A lane makes a whole SVD or pseudoinverse, and larger tiers
// only the Jacobi iteration, which a recipe puts between QR factorizations.
#pragma once

#include "batchla/algorithms/svd/lane.hpp"
#include "batchla/kernels/jacobi.cuh"
#include "batchla/kernels/lane_routine.cuh"
#include "batchla/routines/rank.cuh"

namespace batchla::gpu {

template <class T, Spec S, class Iteration>
struct Orthogonalization {
  const Position<S> position;
  Iteration jacobi;

  BATCHLA_INLINE Orthogonalization(Group<S> group, const Call& call)
      : position(group, call), jacobi(group, call) {}

  BATCHLA_INLINE void run() {
    const team::NormScan<T, S> scan = jacobi.fetch();
    const int info = jacobi.run(scan, position.live);
    if (CooperatingBlocks<S>::rank() > 0) return;
    position.report(info);
    team::store_lengths(jacobi, scan, position);
    if constexpr (S.tier == kTeamTier && S.flags & kVectors) jacobi.matrix.store(position.call, kX);
  }
};

// kX is the result's transpose, which has the matrix's shape.
template <class T, Spec S>
BATCHLA_INLINE void run_lane_pinv(const Call& call) {
  using Real = RealOf<T>;
  const Position<S> position(own_group<S, LaneLayout>(), call);
  const auto tolerance = [&](int slot, double number) {
    return call.has(slot) ? position.template at<Real>(slot)() : Real(number);
  };
  run_in_registers<T, S>(call, [&](const auto& a, auto&, auto& x) {
    routines::Matrix<T, S.cols, S.rows> inverse;
    const int info =
        routines::pinv<S.flags>(a, routines::Absent(), routines::Absent(), inverse,
                                tolerance(kCutoff, call.cutoff), tolerance(kAtol, call.parameter));
    x = routines::transposed(inverse);
    return info;
  });
}

template <class T, Spec S>
BATCHLA_INLINE void run_svd(const Call& call, int) {
  if constexpr (S.routine == kSvd && S.tier == kLaneTier) {
    run_lanes<T, S>(call, [](const auto& operands) {
      lane::svd<T>(operands, S.flags, lane::Fixed<S.rows>(), lane::Fixed<S.cols>());
    });
  } else if constexpr (S.routine == kPinv) {
    run_lane_pinv<T, S>(call);
  } else if constexpr (S.routine == kOrthogonalize) {
    run_with_jacobi<T, S, Orthogonalization>(call);
  } else {
    static_assert(kHasKernel<S>);
  }
}

BATCHLA_KERNEL(run_svd, jacobi_min_blocks(kSpec))

}  // namespace batchla::gpu
