// LU and what follows from it, with one matrix to a team. Factors are made in registers, and
// read from the matrix's tile.
#pragma once

#include "batchla/algorithms/lu/elimination.cuh"
#include "batchla/algorithms/substitution/team.cuh"
#include "batchla/math/determinant.hpp"

namespace batchla::team {

template <class T, Spec S>
class Lu {
  using G = Group<S>;
  using A = Panel<T, S, S.cols>;
  static constexpr int kRows = A::kRows;

 public:
  BATCHLA_INLINE int factor() {
    const bool finite = load_is_finite();
    work_.run();
    G::sync();
    return info_of_factors(finite);
  }

  // Takes the tiles as factors, and returns info. `prior` is their own info, if known.
  BATCHLA_INLINE int adopt(bool known, int prior) {
    const int info = known ? prior : info_of_factors(load_is_finite());
    bool valid = true;
    each_step<S>([&](int k) { valid &= unsigned(tiles_.pivots(k)) < S.rows; });
    valid = G::ballot(!valid) == 0;
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) source_[r] = A::row(r);
#pragma unroll 4
    for (int k = valid && has_columns_ ? S.steps() - 1 : -1; k >= 0; --k) {
      const int pivot = tiles_.pivots(k);
      BATCHLA_UNROLL
      for (int r = 0; r < kRows; ++r) source_[r] = after_exchange(source_[r], k, pivot);
    }
    return valid ? info : kBadPivots;
  }

  BATCHLA_INLINE void write_factors(bool good) {
    G::sync();
    work_.a.each([&](T x, int r, int j) {
      tiles_.matrix(work_.order.position(r), j) = good ? x : not_a_number<T>();
    });
  }

  BATCHLA_INLINE Determinant<T> determinant() const {
    Determinant<T> det;
    each_step<S>([&](int k) { det.multiply_by_pivot(tiles_.matrix(k, k), tiles_.pivots(k) != k); });
    BATCHLA_UNROLL
    for (int d = S.lanes / 2; d > 0; d /= 2) {
      const int other = G::lane() ^ d;
      det.multiply({G::broadcast(det.significand, other), G::broadcast(det.exponent, other)});
    }
    return det;
  }

  // After `factor`, leaves everything as `adopt` would.
  BATCHLA_INLINE void prepare_to_solve() {
    write_factors(true);
    const auto order = order_of_rows();
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) source_[r] = A::has_row(r) ? order(A::row(r)) : 0;
  }

  // Finishes Gauss-Jordan. Exchanges of the matrix's rows are exchanges of the inverse's columns.
  BATCHLA_INLINE void write_inverse(bool good) {
    Divisor<T> pivots[kRows];
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int k = work_.order.position(r);
      pivots[r] = pivot_divisor(good ? tiles_.matrix(k, k) : not_a_number<T>());
    }
    const auto order = order_of_rows();
    work_.a.each([&](T x, int r, int j) {
      tiles_.matrix(work_.order.position(r), order(j)) = pivots[r](x);
    });
  }

  BATCHLA_INLINE void solve(int first_col, bool good) const {
    constexpr bool kTransposed = S.flags & kTranspose;
    const auto entry = [&](int i, int j) {
      const T x = kTransposed ? tiles_.matrix(j, i) : tiles_.matrix(i, j);
      return S.flags & kConjugate ? conjugate(x) : x;
    };
    const auto from = [&](int r) { return kTransposed ? A::row(r) : source_[r]; };
    const auto to = [&](int r) { return kTransposed ? source_[r] : A::row(r); };
    if (!has_columns_) return;
    solve_tile<T, S>(first_col, good, from, to, [&](RhsPanel<T, S>& x) {
      substitute<true, !kTransposed>(x, entry);
      substitute<false, kTransposed>(x, entry);
    });
  }

 private:
  // Which row of the matrix came to each position. This is a barrier too.
  BATCHLA_INLINE auto order_of_rows() const {
    const gpu::Tile<int, S, S.rows, 1> order(G::kLayout.order);
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (G::warp() == 0 && A::has_row(r)) order(work_.order.position(r)) = A::row(r);
    }
    G::sync();
    return order;
  }

  BATCHLA_INLINE bool load_is_finite() {
    work_.a.fill([&](int r, int j) { return tiles_.matrix(A::row(r), j); });
    return work_.a.all_finite();
  }

  BATCHLA_INLINE int info_of_factors(bool finite) const {
    const int info = first_step_where<S>([&](int k) { return is_zero(tiles_.matrix(k, k)); });
    return finite ? info : kNotFinite;
  }

  gpu::Tiles<T, S> tiles_;
  Elimination<T, S> work_;
  const bool has_columns_ = has_rhs<S>();
  int source_[kRows];  // The row of the matrix that became each of this lane's rows of the factors.
};

}  // namespace batchla::team
