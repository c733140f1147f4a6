// The LU family from operands to results, for either tier.
#pragma once

#include "../determinant.hpp"
#include "tile.cuh"

namespace batchla::gpu {

// Teams past the batch's end work on whatever their tiles hold, and nothing of it is stored.
template <class T, Spec S, class Lu>
BATCHLA_INLINE void run_lu_family(const Call& call) {
  using G = Group<S>;
  if (G::live(call) == 0) return;
  const int64 index = G::first_matrix() + G::team();
  const bool leader = index < call.count && G::lane() == 0 && G::warp() == 0;

  // The grid's second dimension shares out the right-hand sides of a small batch.
  const int64 first_col = blockIdx.y * S.width;
  const Tiles<T, S> tiles;
  tiles.matrix.fetch(call, kA);
  if constexpr (S.flags & kFactored) tiles.pivots.fetch(call, kPivots);
  if constexpr (S.routine == kSolve) tiles.rhs.fetch(call, kB, first_col);
  const int prior = S.flags & kFactored ? call.prior(smaller(index, call.count - 1)) : 0;
  finish_copies<S>();

  Lu lu;
  int info;
  if constexpr (S.flags & kFactored) {
    info = lu.adopt(call.has(kPrior), prior);
  } else {
    info = lu.factor();
  }
  if (leader && blockIdx.y == 0) call.report(index, info);
  const bool good = survives_zero_pivot(S.routine, S.flags) ? info >= 0 : info == 0;

  if constexpr (S.routine == kLu) {
    lu.write_factors(good);
    G::sync();
    tiles.matrix.store(call, kX);
    tiles.pivots.store(call, kPivots);
  } else if constexpr (S.routine == kDet || S.routine == kSlogdet) {
    const Determinant<T> det = lu.determinant();
    if (leader) store_determinant(call, S.routine, index, det, info);
  } else if constexpr (S.inverts_by_elimination()) {
    lu.write_inverse(good);
    G::sync();
    tiles.matrix.store(call, kX);
  } else {
    if constexpr (!(S.flags & kFactored)) lu.prepare_to_solve();
#pragma unroll 1
    for (int64 col = first_col;;) {
      lu.solve(col, good);
      G::sync();
      tiles.rhs.store(call, kX, col);
      col += gridDim.y * S.width;
      if (col >= call.operands[kX].cols) break;
      G::sync();
      if constexpr (S.routine == kSolve) {
        tiles.rhs.template fetch<false>(call, kB, col);
        finish_copies<S>();
      }
    }
  }
}

}  // namespace batchla::gpu
