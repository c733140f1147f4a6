// The way from operands to results, for LU, Cholesky and QR in the lane and team tiers.
#pragma once

#include "batchla/algorithms/factorization/tiles.cuh"
#include "batchla/math/determinant.hpp"

namespace batchla::gpu {

// Teams past the batch's end work on whatever their tiles hold, and nothing of it is stored.
template <class T, Spec S, class Solver, class... More>
BATCHLA_INLINE void factor_and_solve(Group<S> group, const Call& call, const More&... more) {
  if (group.live(call) == 0) return;
  const int64 index = group.first_matrix() + group.team();
  const bool leader = index < call.count && group.lane() == 0 && group.warp() == 0;

  // The grid's second dimension shares out the right-hand sides of a small batch.
  const int64 first_col = blockIdx.y * S.width;
  const Tiles<T, S> tiles(group);
  tiles.matrix.fetch(call, kA);
  if constexpr (S.flags & kFactored && pivot_count(S) > 0) tiles.pivots.fetch(call, kPivots);
  if constexpr (S.flags & kFactored && S.qr()) tiles.tau.fetch(call, kTau);
  if constexpr (reads_b(S.task)) tiles.rhs.fetch(call, kB, first_col);
  const int prior = S.flags & kFactored ? call.prior(smaller(index, call.count - 1)) : 0;
  group.finish_copies();

  Solver solver(group, more...);
  int info;
  if constexpr (S.flags & kFactored) {
    info = solver.adopt(call.has(kPrior), prior);
  } else {
    info = solver.factor();
  }
  if (leader && blockIdx.y == 0) call.report(index, info);
  const bool good = survives_zero_pivot(S.routine, S.flags) ? info >= 0 : info == 0;

  if constexpr (S.task == kFactor) {
    solver.write_factors(good || S.flags & kPanel);
    group.sync();
    tiles.matrix.store(call, kX);
    if constexpr (pivot_count(S) > 0) tiles.pivots.store(call, kPivots);
    if constexpr (S.qr()) tiles.tau.store(call, kTau);
  } else if constexpr (S.routine == kDet || S.routine == kSlogdet) {
    const Determinant<T> det = solver.determinant();
    if (leader) store_determinant(call, S.routine, index, det, info);
  } else if constexpr (S.routine == kRcond) {
    if (leader) call.matrix<RealOf<T>>(kX, index)() = solver.rcond;
  } else if constexpr (inverts_by_elimination(S)) {
    solver.write_inverse(good);
    group.sync();
    tiles.matrix.store(call, kX);
  } else {
    if constexpr (S.qr() && !(S.flags & kFactored)) {
      solver.write_factors(good);
      group.sync();
      if (blockIdx.y == 0) tiles.r.store(call, kR);
      if constexpr (S.routine == kFormR) return;
    } else if constexpr (!(S.flags & kFactored)) {
      solver.prepare_to_solve();
    }
#pragma unroll 1
    for (int64 col = first_col;;) {
      solver.solve(col, good);
      group.sync();
      tiles.result.store(call, kX, col);
      col += gridDim.y * S.width;
      if (forms_q_in_place(S) || col >= call.operands[kX].cols) break;
      group.sync();
      if constexpr (reads_b(S.task)) {
        tiles.rhs.template fetch<false>(call, kB, col);
        group.finish_copies();
      }
    }
  }
}

}  // namespace batchla::gpu
