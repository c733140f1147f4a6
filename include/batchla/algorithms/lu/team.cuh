// P A = L U, and the solves, inverse and determinant that follow from it, with one matrix to a
// team.
//
// The matrix is in its tile, and may have any shape and rank. It is factored in registers, by
// elimination.cuh. A solve reads the factors from the tile.
#pragma once

#include "batchla/algorithms/lu/determinant.cuh"
#include "batchla/algorithms/lu/elimination.cuh"
#include "batchla/algorithms/substitution/team_columns.cuh"

namespace batchla::team {

template <class T, Spec S>
class Lu {
  static constexpr int kRows = S.rows_per_lane();
  static constexpr gpu::LuLayout kLayout{S};

 public:
  BATCHLA_INLINE explicit Lu(Group<S> group) : group_(group) {}

  BATCHLA_INLINE int factor() {
    const bool finite = load_is_finite();
    work_.run();
    group_.sync();
    return info_of_factors(finite);
  }

  // Takes the tiles as factors, and returns info. `prior` is their own info, if known.
  BATCHLA_INLINE int adopt(bool known, int prior) {
    const int info = info_of_factors(known || load_is_finite());
    bool valid = true;
    each_step<S>(group_, [&](int k) { valid &= unsigned(tiles_.pivots(k)) < S.rows; });
    valid = group_.ballot(!valid) == 0;
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) source_[r] = work_.a.row(r);
#pragma unroll 4
    for (int k = valid && has_columns_ ? S.steps() - 1 : -1; k >= 0; --k) {
      const int pivot = tiles_.pivots(k);
      BATCHLA_UNROLL
      for (int r = 0; r < kRows; ++r) source_[r] = after_exchange(source_[r], k, pivot);
    }
    return !valid ? kBadPivots : prior ? prior : info;
  }

  BATCHLA_INLINE void write_factors(bool good) {
    group_.sync();
    work_.a.each([&](T x, int r, int j) {
      tiles_.matrix(work_.order.position(r), j) = good ? x : not_a_number<T>();
    });
  }

  BATCHLA_INLINE Determinant<T> determinant() const {
    Determinant<T> det;
    each_step<S>(group_,
                 [&](int k) { det.multiply_by_pivot(tiles_.matrix(k, k), tiles_.pivots(k) != k); });
    return gpu::product_over_lanes<T, S>(group_, det);
  }

  // After `factor`, leaves everything as `adopt` would.
  BATCHLA_INLINE void prepare_to_solve() {
    write_factors(true);
    const auto order = order_of_rows();
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) source_[r] = work_.a.has_row(r) ? order(work_.a.row(r)) : 0;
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
      return conjugate_if(S.flags & kConjugate, x);
    };
    const auto from = [&](int r) { return kTransposed ? work_.a.row(r) : source_[r]; };
    const auto to = [&](int r) { return kTransposed ? source_[r] : work_.a.row(r); };
    if (!has_columns_) return;
    substitute_tile(tiles_, first_col, good, from, to, [&](auto& x) {
      substitute<true, !kTransposed>(x, entry);
      substitute<false, kTransposed>(x, entry);
    });
  }

 private:
  // Which row of the matrix came to each position. This is a barrier too.
  BATCHLA_INLINE auto order_of_rows() const {
    const gpu::Tile<int, S, S.rows, 1> order(group_, kLayout.order);
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (group_.warp() == 0 && work_.a.has_row(r)) order(work_.order.position(r)) = work_.a.row(r);
    }
    group_.sync();
    return order;
  }

  BATCHLA_INLINE bool load_is_finite() {
    work_.a.fill([&](int r, int j) { return tiles_.matrix(work_.a.row(r), j); });
    return work_.a.all_finite();
  }

  BATCHLA_INLINE int info_of_factors(bool finite) const {
    const int info =
        first_step_where<S>(group_, [&](int k) { return is_zero(tiles_.matrix(k, k)); });
    return finite ? info : kNotFinite;
  }

  Group<S> group_;
  gpu::Tiles<T, S> tiles_{group_};
  Elimination<T, S> work_{group_};
  const bool has_columns_ = has_rhs<S>(group_);
  int source_[kRows];  // The row of the matrix that became each of this lane's rows of the factors.
};

// Left alone, the compiler spends registers on the short stretches around a team's elimination,
// and fewer teams fit on an SM.
BATCHLA_INLINE constexpr int lu_min_blocks(Spec s) {
  constexpr int kSchedulers = 4, kGranule = 8;
  if (s.tier != gpu::kTeamTier) return 0;
  const int columns = ceil_div(s.cols, s.warps);
  const int held = (s.rows_per_lane() + 1) * (columns + 2) * itemsize(s.dtype) / 4;
  const int working = inverts_by_elimination(s) && s.warps > 1 ? 32 : 12;
  const int registers = ceil_div(held + working, kGranule) * kGranule;
  const int warps = gpu::kRegisterFile / kSchedulers / (gpu::kWarp * registers) * kSchedulers;
  return larger(smaller(warps, 32) * gpu::kWarp / s.threads(), 1);
}

}  // namespace batchla::team
