// The entry point of every kernel. BATCHLA_SPEC lists the fields of its `Spec`.
#pragma once

#include "batchla/algorithms/cholesky/lane.hpp"
#include "batchla/algorithms/cholesky/team.cuh"
#include "batchla/algorithms/eigh/team.cuh"
#include "batchla/algorithms/factorization/lane_solver.cuh"
#include "batchla/algorithms/jacobi/block.cuh"
#include "batchla/algorithms/lstsq/team.cuh"
#include "batchla/algorithms/lu/block_exchange.cuh"
#include "batchla/algorithms/lu/block_repair.cuh"
#include "batchla/algorithms/lu/lane.hpp"
#include "batchla/algorithms/lu/team.cuh"
#include "batchla/algorithms/qr/block.cuh"
#include "batchla/algorithms/qr/lane.hpp"
#include "batchla/algorithms/qr/team.cuh"
#include "batchla/algorithms/substitution/block_few_rhs.cuh"
#include "batchla/algorithms/substitution/block_many_rhs.cuh"
#include "batchla/kernels/factor_and_solve.cuh"
#include "batchla/kernels/lane_operands.cuh"
#include "batchla/passes/run.hpp"

namespace batchla::gpu {

BATCHLA_INLINE Share share(unsigned block, unsigned blocks, unsigned thread, unsigned threads) {
  return {int64(block) * threads + thread, int64(blocks) * threads};
}

template <class T, Spec S, class Iteration>
BATCHLA_INLINE void run_jacobi(const Call& call) {
  if constexpr (S.routine == kOrthogonalize) {
    team::orthogonalize<T, S, Iteration>(call);
  } else {
    team::LeastSquares<T, S, Iteration>(call).run();
  }
}

// Those that take an `argument` say what it is.
template <class T, Spec S>
BATCHLA_INLINE void run_block(const Call& call, int argument) {
  if constexpr (S.routine == kSweep) {
    block::ManyRhs<T, S>(call).run();
  } else if constexpr (S.routine == kExchange) {
    block::exchange_rows<T, S>(call, argument);
  } else if constexpr (is_spectral(S.flags)) {
    run_jacobi<T, S, block::Jacobi<T, S>>(call);
  } else if constexpr (S.qr()) {
    block::Qr<T, S>(call).run(argument);
  } else {
    block::FewRhs<T, S>(call).run();
  }
}

template <Spec S>
BATCHLA_INLINE void run(const Call& call, int argument) {
  using T = TypeOf<S.dtype>;
  if constexpr (S.lanes == 0) {
    // Blocks that run together are neighbours in memory.
    const Share matrices = share(blockIdx.z, gridDim.z, threadIdx.z, blockDim.z),
                rows = share(blockIdx.y, gridDim.y, threadIdx.y, blockDim.y),
                cols = share(blockIdx.x, gridDim.x, threadIdx.x, blockDim.x);
    if constexpr (S.routine == kRefactor) {
      refactor<T, S.threads()>(call, argument);
    } else if constexpr (S.routine >= kMeasure) {
      run_pass<T, SpectralPasses>(call, S.routine, matrices, rows, cols);
    } else {
      run_pass<T, FactorPasses>(call, S.routine, matrices, rows, cols);
    }
  } else if constexpr (S.rows == 0) {
    run_block<T, S>(call, argument);
  } else if constexpr (is_spectral(S.flags)) {
    if (Group<S>::live(call) == 0) return;
    if constexpr (S.lanes == 1) {
      run_spectral_lanes<T, S>(call);
    } else if constexpr (S.routine == kEigh) {
      team::eigh<T, S>(call);
    } else {
      run_jacobi<T, S, team::Jacobi<T, S>>(call);
    }
  } else if constexpr (S.lanes == 1 && S.qr()) {
    factor_and_solve<T, S, LaneSolver<T, S, lane::Qr>>(call);
  } else if constexpr (S.lanes == 1 && S.lu()) {
    factor_and_solve<T, S, LaneSolver<T, S, lane::Lu>>(call);
  } else if constexpr (S.lanes == 1) {
    factor_and_solve<T, S, LaneSolver<T, S, lane::Cholesky>>(call);
  } else if constexpr (S.qr()) {
    factor_and_solve<T, S, team::Qr<T, S>>(call);
  } else if constexpr (S.lu()) {
    factor_and_solve<T, S, team::Lu<T, S>>(call);
  } else {
    factor_and_solve<T, S, team::Cholesky<T, S>>(call);
  }
}

// Left alone, the compiler spends registers on the short stretches around a team's elimination,
// and fewer teams fit on a processor.
BATCHLA_INLINE constexpr int min_blocks(Spec s) {
  constexpr int kRegisterFile = 65536, kSchedulers = 4, kGranule = 8;
  if (s.flags & kCooperative) return is_spectral(s.flags) && s.carried_bytes() < 160 ? 2 : 1;
  if (s.rows == 0 && s.routine == kSolve && !s.qr() && s.width == 1 && s.dtype < kComplex64) {
    return s.dtype == kFloat32 ? 4 : 3;  // `FewRhs` needs that many to keep memory busy.
  }
  if (s.lanes <= 1 || s.rows == 0) return 0;  // No demand.
  if (s.dtype == kFloat32 && (s.flags & (kPositive | kFactored)) == kPositive) {
    // A Cholesky triangle of 8 x 16 elements just fits in 128 registers. Other bounds gain nothing.
    const int rows = ceil_div(s.rows, s.splits);
    const int columns = ceil_div(s.cols, s.lanes / s.splits * s.warps);
    return rows == 8 && columns > 14 ? kRegisterFile / 128 / s.threads() : 0;
  }
  if (!s.lu()) return 0;
  const int columns = ceil_div(s.cols, s.warps);
  const int held = (s.rows_per_lane() + 1) * (columns + 2) * itemsize(s.dtype) / 4;
  const int working = s.inverts_by_elimination() && s.warps > 1 ? 32 : 12;
  const int registers = ceil_div(held + working, kGranule) * kGranule;
  const int warps = kRegisterFile / kSchedulers / (kWarp * registers) * kSchedulers;
  return larger(smaller(warps, 32) * kWarp / s.threads(), 1);
}

constexpr Spec kSpec{BATCHLA_SPEC};

extern "C" __global__ void __launch_bounds__(kSpec.threads(), min_blocks(kSpec))
    batchla_kernel(const __grid_constant__ Call call, int argument) {
  run<kSpec>(call, argument);
}

}  // namespace batchla::gpu
