// Brings operands to the lane tier's iterations. Matrices go through tiles, and the rest directly.
#pragma once

#include "batchla/kernels/entry.cuh"
#include "batchla/kernels/lane_layout.hpp"
#include "batchla/math/matrix.hpp"
#include "batchla/simt/tile.cuh"

namespace batchla::gpu {

template <class T>
struct OwnMatrix {
  Strided<T> matrix;
  bool writable;

  template <class>
  BATCHLA_INLINE T load(int i, int j) const {
    return matrix(i, j);
  }

  BATCHLA_INLINE void store(T x, int i, int j = 0) const {
    if (writable) matrix(i, j) = x;
  }
};

template <class T, Spec S>
struct LaneOperands : Position<S> {
  static constexpr LaneLayout kLayout{S};

  Tile<T, S, S.rows, S.cols> a{this->group, kLayout.matrix};
  Tile<T, S, S.rows, S.flags & kComplete ? S.rows : S.cols> x{this->group, kLayout.result};
  Tile<T, S, S.cols, S.cols> second{this->group, kLayout.second};

  using Position<S>::Position;

  BATCHLA_INLINE OwnMatrix<T> values(int slot) const {
    if (slot == kA) return {a.strided(), false};
    if (S.flags & kVectors) return {slot == kX ? x.strided() : second.strided(), true};
    return {this->template at<T>(slot), this->live};
  }

  BATCHLA_INLINE OwnMatrix<RealOf<T>> reals(int slot) const {
    return {this->template at<RealOf<T>>(slot), this->live};
  }
};

// Calls `algorithm(operands)` between the copies in and out. The tile `second` is kVh's.
template <class T, Spec S, class Algorithm>
BATCHLA_INLINE void run_lanes(const Call& call, Algorithm algorithm) {
  const Group<S> group = own_group<S, LaneLayout>();
  if (group.live(call) == 0) return;
  const LaneOperands<T, S> operands(group, call);
  operands.a.fetch(call, kA);
  group.finish_copies();
  algorithm(operands);
  if constexpr (S.flags & kVectors) {
    group.sync();
    operands.x.store(call, kX);
    if constexpr (S.routine == kSvd) operands.second.store(call, kVh);
  }
}

}  // namespace batchla::gpu
