// LAPACK's row exchanges, made a warp's width of them at a time.
#pragma once

#include "batchla/simt/group.cuh"

namespace batchla::block {

// Exchanges the rows of kX and of kRightPart, backwards with kTranspose. kPivots count from 1, or
// with kPanel from 0. A panel starts at row `offset` of its matrix, whose own pivots, counted from
// 1, go to kMatrixPivots.
template <class T, gpu::Spec S>
BATCHLA_INLINE void exchange_rows(gpu::Group<S> group, const Call& call, int offset) {
  constexpr int kSteps = gpu::kWarp, kMoves = 2 * kSteps / S.warps, kEach = S.width / gpu::kWarp;
  const bool panel = call.flags & kPanel, backwards = call.flags & kTranspose;
  const int steps = call.operands[kPivots].rows, rows = call.operands[kX].rows;
  const int left_cols = call.operands[kX].cols, cols = left_cols + call.operands[kRightPart].cols;
  const auto pivots = call.matrix<int>(kPivots, blockIdx.x);
  const auto left = call.matrix<T>(kX, blockIdx.x), right = call.matrix<T>(kRightPart, blockIdx.x);

#pragma unroll 1
  for (int done = 0; done < steps; done += kSteps) {
    const int first = backwards ? (steps - 1 - done) / kSteps * kSteps : done;
    const int k = first + group.lane();
    // Once a panel has overflowed, its padding can hold a pivot.
    const int pivot = k < steps ? smaller(pivots(k) - !panel, rows - 1) : k;
    if (panel && k < steps && blockIdx.y == 0 && group.warp() == 0) {
      call.matrix<int>(kMatrixPivots, blockIdx.x)(k) = offset + pivot + 1;
    }

    // A move fills one of the steps' own rows, or one of their pivots'.
    const int move = group.warp() * kMoves + group.lane() % kMoves,
              other = group.broadcast(pivot, move);
    const int to = move < kSteps ? first + move : other;
    int from = to;
    BATCHLA_UNROLL
    for (int round = 0; round < kSteps; ++round) {
      const int step = backwards ? round : kSteps - 1 - round;
      from = after_exchange(from, first + step, group.broadcast(pivot, step));
    }
    const bool repeats = move >= kSteps && unsigned(to - first) < kSteps;
    const bool moves = from != to && !repeats;

#pragma unroll 1
    for (int64 start = blockIdx.y * S.width; start < cols; start += gridDim.y * S.width) {
      T values[kMoves][kEach];
      const auto each = [&](int row, auto visit) {
        BATCHLA_UNROLL
        for (int e = 0; e < kMoves; ++e) {
          const int i = group.broadcast(moves ? row : -1, e);
          BATCHLA_UNROLL
          for (int c = 0; c < kEach; ++c) {
            const int64 j = start + c * gpu::kWarp + group.lane();
            T* const column = j < left_cols ? &left(0, j) : &right(0, j - left_cols);
            if (i >= 0 && j < cols) visit(values[e][c], column[i * (left.row_stride / sizeof(T))]);
          }
        }
      };
      each(from, [](T& held, T& stored) { held = stored; });
      __syncthreads();
      each(to, [](T& held, T& stored) { stored = held; });
    }
    __syncthreads();
  }
}

}  // namespace batchla::block
