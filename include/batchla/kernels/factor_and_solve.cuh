// The way from operands to results, for every routine of the lane and team tiers.
#pragma once

#include "batchla/math/determinant.hpp"
#include "batchla/simt/tile.cuh"

namespace batchla::gpu {

// Teams past the batch's end work on whatever their tiles hold, and nothing of it is stored.
template <class T, Spec S, class Solver>
BATCHLA_INLINE void factor_and_solve(const Call& call) {
  using G = Group<S>;
  if (G::live(call) == 0) return;
  const int64 index = G::first_matrix() + G::team();
  const bool leader = index < call.count && G::lane() == 0 && G::warp() == 0;

  // The grid's second dimension shares out the right-hand sides of a small batch.
  const int64 first_col = blockIdx.y * S.width;
  const Tiles<T, S> tiles;
  tiles.matrix.fetch(call, kA);
  if constexpr (S.flags & kFactored && S.pivots() > 0) tiles.pivots.fetch(call, kPivots);
  if constexpr (S.flags & kFactored && S.qr()) tiles.tau.fetch(call, kTau);
  if constexpr (reads_b(S.routine)) tiles.rhs.fetch(call, kB, first_col);
  const int prior = S.flags & kFactored ? call.prior(smaller(index, call.count - 1)) : 0;
  finish_copies<S>();

  Solver solver;
  int info;
  if constexpr (S.flags & kFactored) {
    info = solver.adopt(call.has(kPrior), prior);
  } else {
    info = solver.factor();
  }
  if (leader && blockIdx.y == 0) call.report(index, info);
  const bool good = survives_zero_pivot(S.routine, S.flags) ? info >= 0 : info == 0;

  if constexpr (S.routine == kFactor) {
    solver.write_factors(good || S.flags & kPanel);
    G::sync();
    tiles.matrix.store(call, kX);
    if constexpr (S.pivots() > 0) tiles.pivots.store(call, kPivots);
    if constexpr (S.qr()) tiles.tau.store(call, kTau);
  } else if constexpr (S.routine == kDet || S.routine == kSlogdet) {
    const Determinant<T> det = solver.determinant();
    if (leader) store_determinant(call, S.routine, index, det, info);
  } else if constexpr (S.inverts_by_elimination()) {
    solver.write_inverse(good);
    G::sync();
    tiles.matrix.store(call, kX);
  } else {
    if constexpr (S.qr() && !(S.flags & kFactored)) {
      solver.write_factors(good);
      G::sync();
      if (blockIdx.y == 0) tiles.r.store(call, kY);
      if constexpr (S.routine == kFormR) return;
    } else if constexpr (!(S.flags & kFactored)) {
      solver.prepare_to_solve();
    }
#pragma unroll 1
    for (int64 col = first_col;;) {
      solver.solve(col, good);
      G::sync();
      tiles.result.store(call, kX, col);
      col += gridDim.y * S.width;
      if (S.forms_q_in_place() || col >= call.operands[kX].cols) break;
      G::sync();
      if constexpr (reads_b(S.routine)) {
        tiles.rhs.template fetch<false>(call, kB, col);
        finish_copies<S>();
      }
    }
  }
}

}  // namespace batchla::gpu
