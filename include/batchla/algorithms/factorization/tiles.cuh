// The tiles through which a factorization in the lane or team tier meets its operands.
#pragma once

#include "batchla/algorithms/factorization/layout.hpp"
#include "batchla/simt/tile.cuh"

namespace batchla::gpu {

template <class T, Spec S>
struct Tiles {
  static constexpr FactorLayout kLayout{S};

  Group<S> group;
  Tile<T, S, S.rows, S.cols, S.flags> matrix{group, kLayout.matrix};
  Tile<int, S, larger(pivot_count(S), 1), 1> pivots{group, kLayout.pivots};
  Tile<T, S, S.steps(), 1> tau{group, kLayout.tau};
  Tile<T, S, S.rows, larger(S.width, 1)> rhs{group, kLayout.rhs};

  // These two are views of the tops of `matrix` and `rhs`.
  Tile<T, S, S.flags & kComplete ? S.rows : S.steps(), S.cols, kTriangular | kUpper, S.rows> r{
      group, kLayout.matrix};
  Tile<T, S, S.task == kSolve ? S.cols : S.rows, larger(S.width, 1), 0, S.rows> result{group,
                                                                                       kLayout.rhs};

  BATCHLA_INLINE explicit Tiles(Group<S> group) : group(group) {}
};

}  // namespace batchla::gpu
