// A lane algorithm in one GPU thread, between the tiles and its registers.
#pragma once

#include "batchla/algorithms/factorization/tiles.cuh"
#include "batchla/math/matrix.hpp"

namespace batchla::gpu {

template <class T, Spec S, template <class, class, class> class Algorithm>
class LaneSolver {
  using Rows = lane::Fixed<S.rows>;

 public:
  BATCHLA_INLINE explicit LaneSolver(Group<S> group) : tiles_(group) {
    factors_.a.each([&](T& x, int i, int j) {
      x = entry_of<T>(S.flags, i, j, [&] { return tiles_.matrix(i, j); });
    });
  }

  BATCHLA_INLINE int factor() { return factors_.factor(S.flags); }

  BATCHLA_INLINE int adopt(bool known, int prior) {
    each_extra([](auto& own, auto& in_tile) { own = in_tile; });
    if constexpr (S.qr()) {
      return factors_.adopt(S.routine, S.flags, prior);
    } else {
      return factors_.adopt(known, prior);
    }
  }

  BATCHLA_INLINE void write_factors(bool good) {
    factors_.a.each([&](T x, int i, int j) {
      if (in_triangle(S.flags, i, j)) tiles_.matrix(i, j) = good ? x : not_a_number<T>();
    });
    if constexpr (S.task != kFactor) return;
    if constexpr (S.qr()) {
      BATCHLA_UNROLL
      for (T& tau : factors_.tau) tau = good ? tau : not_a_number<T>();
    }
    each_extra([](auto& own, auto& in_tile) { in_tile = own; });
  }

  BATCHLA_INLINE auto determinant() const { return factors_.determinant(); }

  BATCHLA_INLINE void prepare_to_solve() const {}

  BATCHLA_INLINE void solve(int first_col, bool good) const {
    if constexpr (forms_q_in_place(S)) tiles_.group.sync();  // R is still being read from there.
#pragma unroll 1
    for (int j = 0; j < S.width; ++j) {
      lane::Matrix<T, Rows> column;
      column.each([&](T& x, int i, int) {
        x = reads_b(S.task) ? tiles_.rhs(i, j) : T(i == first_col + j);
      });
      if constexpr (S.qr()) {
        factors_.transform(column, first_col + j, S.routine, S.flags);
      } else {
        factors_.solve(column, S.flags);
      }
      column.each([&](T x, int i, int) { tiles_.rhs(i, j) = good ? x : not_a_number<T>(); });
    }
  }

 protected:
  // Pairs the pivots and taus in registers with their places in the tiles.
  template <class Visit>
  BATCHLA_INLINE void each_extra(Visit visit) {
    if constexpr (pivot_count(S) > 0) {
      BATCHLA_UNROLL
      for (int k = 0; k < pivot_count(S); ++k) visit(factors_.pivots[k], tiles_.pivots(k));
    }
    if constexpr (S.qr()) {
      BATCHLA_UNROLL
      for (int k = 0; k < S.steps(); ++k) visit(factors_.tau[k], tiles_.tau(k));
    }
  }

  Tiles<T, S> tiles_;
  Algorithm<T, Rows, lane::Fixed<S.cols>> factors_;
};

}  // namespace batchla::gpu
