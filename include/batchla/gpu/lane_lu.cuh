// The lane tier's LU in one GPU thread, between the tiles and its registers.
#pragma once

#include "../lane/lu.hpp"
#include "tile.cuh"

namespace batchla::gpu {

template <class T, Spec S>
class LaneLu {
  using Rows = lane::Fixed<S.rows>;

 public:
  BATCHLA_INLINE LaneLu() {
    lu_.a.each([&](T& x, int i, int j) { x = tiles_.matrix(i, j); });
  }

  BATCHLA_INLINE int factor() { return lu_.factor(!(S.flags & kNoPivoting)); }

  BATCHLA_INLINE int adopt(bool known, int prior) {
    BATCHLA_UNROLL
    for (int k = 0; k < S.steps(); ++k) lu_.pivots[k] = tiles_.pivots(k);
    return lu_.adopt(known, prior);
  }

  BATCHLA_INLINE void write_factors(bool good) {
    lu_.a.each([&](T x, int i, int j) { tiles_.matrix(i, j) = good ? x : not_a_number<T>(); });
    BATCHLA_UNROLL
    for (int k = 0; k < S.steps(); ++k) tiles_.pivots(k) = lu_.pivots[k];
  }

  BATCHLA_INLINE Determinant<T> determinant() const { return lu_.determinant(); }

  BATCHLA_INLINE void prepare_to_solve() const {}

  BATCHLA_INLINE void solve(int first_col, bool good) const {
#pragma unroll 1
    for (int j = 0; j < S.width; ++j) {
      lane::Matrix<T, Rows> column;
      column.each([&](T& x, int i, int) {
        x = S.routine == kInv ? T(i == first_col + j) : tiles_.rhs(i, j);
      });
      lu_.solve(column, S.flags);
      column.each([&](T x, int i, int) { tiles_.rhs(i, j) = good ? x : not_a_number<T>(); });
    }
  }

 private:
  Tiles<T, S> tiles_;
  lane::Lu<T, Rows, lane::Fixed<S.cols>> lu_;
};

}  // namespace batchla::gpu
