// Brings operands to the lane tier's iterations. Matrices go through tiles, and the rest directly.
#pragma once

#include "batchla/algorithms/eigh/lane.hpp"
#include "batchla/algorithms/gradients/lane.hpp"
#include "batchla/algorithms/lstsq/lane.hpp"
#include "batchla/algorithms/svd/lane.hpp"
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
  Tile<T, S, S.rows, S.cols> a{Layout(S).matrix};
  Tile<T, S, S.rows, S.flags & kComplete ? S.rows : S.cols> x{Layout(S).rhs};
  Tile<T, S, S.cols, S.cols> y{Layout(S).second};

  using Position<S>::Position;

  BATCHLA_INLINE OwnMatrix<T> values(int slot) const {
    if (slot == kA) return {a.strided(), false};
    if (S.flags & kVectors) return {slot == kX ? x.strided() : y.strided(), true};
    return {this->template at<T>(slot), this->live};
  }

  BATCHLA_INLINE OwnMatrix<RealOf<T>> reals(int slot) const {
    return {this->template at<RealOf<T>>(slot), this->live};
  }
};

template <class T, Spec S>
BATCHLA_INLINE void run_spectral_lanes(const Call& call) {
  using Cols = lane::Fixed<S.cols>;
  const LaneOperands<T, S> operands(call);
  operands.a.fetch(call, kA);
  if constexpr (is_gradient(S.routine)) operands.y.fetch(call, kB);
  finish_copies<S>();
  if constexpr (is_gradient(S.routine)) {
    lane::Gradients<T, LaneOperands<T, S>, Cols>(operands, {}).run(S.routine, call.cutoff);
  } else if constexpr (S.routine == kEigh) {
    lane::eigh<T>(operands, S.flags, Cols());
  } else if constexpr (S.routine == kSvd) {
    lane::svd<T>(operands, S.flags, lane::Fixed<S.rows>(), Cols());
  } else {
    lane::LeastSquares<T, Cols, lane::Fixed<S.width>>({}, {}).run(operands, call, S.flags);
  }
  if constexpr (S.flags & kVectors) {
    Group<S>::sync();
    operands.x.store(call, kX);
    if constexpr (S.routine == kSvd) operands.y.store(call, kY);
  }
}

}  // namespace batchla::gpu
