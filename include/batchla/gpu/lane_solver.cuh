// A lane algorithm in one GPU thread, between the tiles and its registers.
#pragma once

#include "../lane/matrix.hpp"
#include "tile.cuh"

namespace batchla::gpu {

template <class T, Spec S, template <class, class, class> class Algorithm>
class LaneSolver {
  using Rows = lane::Fixed<S.rows>;

 public:
  BATCHLA_INLINE LaneSolver() {
    factors_.a.each([&](T& x, int i, int j) {
      x = entry_of<T>(S.flags, i, j, [&] { return tiles_.matrix(i, j); });
    });
  }

  BATCHLA_INLINE int factor() { return factors_.factor(S.flags); }

  BATCHLA_INLINE int adopt(bool known, int prior) {
    if constexpr (S.pivoted()) {
      BATCHLA_UNROLL
      for (int k = 0; k < S.steps(); ++k) factors_.pivots[k] = tiles_.pivots(k);
    }
    return factors_.adopt(known, prior);
  }

  BATCHLA_INLINE void write_factors(bool good) {
    factors_.a.each([&](T x, int i, int j) {
      if (in_triangle(S.flags, i, j)) tiles_.matrix(i, j) = good ? x : not_a_number<T>();
    });
    if constexpr (S.pivoted()) {
      BATCHLA_UNROLL
      for (int k = 0; k < S.steps(); ++k) tiles_.pivots(k) = factors_.pivots[k];
    }
  }

  BATCHLA_INLINE auto determinant() const { return factors_.determinant(); }

  BATCHLA_INLINE void prepare_to_solve() const {}

  BATCHLA_INLINE void solve(int first_col, bool good) const {
#pragma unroll 1
    for (int j = 0; j < S.width; ++j) {
      lane::Matrix<T, Rows> column;
      column.each([&](T& x, int i, int) {
        x = S.routine == kInv ? T(i == first_col + j) : tiles_.rhs(i, j);
      });
      factors_.solve(column, S.flags);
      column.each([&](T x, int i, int) { tiles_.rhs(i, j) = good ? x : not_a_number<T>(); });
    }
  }

 private:
  Tiles<T, S> tiles_;
  Algorithm<T, Rows, lane::Fixed<S.cols>> factors_;
};

}  // namespace batchla::gpu
