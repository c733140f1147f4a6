// The way from operands to results in the tile tier.
#pragma once

#include "batchla/algorithms/strip/result.cuh"
#include "batchla/kernels/entry.cuh"

namespace batchla::gpu {

// A block takes one matrix after another, since it has scratch memory for only one.
template <class T, Spec S, class Visit>
BATCHLA_INLINE void each_matrix(const Call& call, Visit visit) {
#pragma unroll 1
  for (int64 index = blockIdx.x; index < call.count; index += gridDim.x) {
    tiled::Workspace<T, S> work(whole_block<S>(), call, index);
    visit(work);
    work.group.sync();
  }
}

// For LU, Cholesky and QR.
template <class T, Spec S, template <class, Spec> class Solver>
BATCHLA_INLINE void run_tiled(const Call& call) {
  each_matrix<T, S>(call, [&](tiled::Workspace<T, S>& work) {
    Solver<T, S> solver(work);
    int info;
    if constexpr (S.flags & kFactored) {
      info = solver.adopt();
    } else {
      info = solver.factor();
    }
    if (work.group.thread() == 0) call.report(work.index, info);
    solver.store_factors(info);
    if constexpr (S.width > 0) {
      const tiled::Result<T, S> result(work, kX, Solver<T, S>::kTransposesResult);
      if (info) result.fill_with_nan();
#pragma unroll 1
      for (int left = 0; info == 0 && left < result.cols(); left += S.width) {
        work.group.sync();
        work.load_rhs(left, [&](int i) { return solver.place_of_rhs(i); });
        solver.solve(left);
        result.template store<S.width>(left, 0, work.m(), [&](int i, int j) -> T& {
          return work.strip()(solver.place_of_solution(i), j);
        });
      }
    }
  });
}

}  // namespace batchla::gpu
