// A = L L^H for a Hermitian positive definite A, and solves with L or with any triangular matrix,
// with one matrix to a team.
//
// The tile holds only the triangle that is read. The factorization is right-looking, with the
// trailing matrix in registers, where `splits` lanes share each column. A finished column goes to
// the tile, from which the whole team reads it for the update.
#pragma once

#include "batchla/algorithms/substitution/team_columns.cuh"
#include "batchla/math/root.hpp"
#include "batchla/math/triangle.hpp"

namespace batchla::team {

template <class T, Spec S>
class Cholesky {
  using A = Panel<T, S, S.cols, S.splits>;
  using Real = RealOf<T>;
  static constexpr int kRows = A::kRows, kCols = A::kCols, kLast = S.rows - 1;

  // So that the diagonal's elements in one of a panel's columns all lie in one of its rows.
  static_assert(S.splits % A::kAcross == 0);

 public:
  BATCHLA_INLINE explicit Cholesky(Group<S> group) : group_(group) {}

  BATCHLA_INLINE int factor() {
    a_.fill([&](int r, int j) { return entry(a_.row(r), j); });
    const bool finite = a_.all_finite();
    factor_from<0>();
    const int info =
        first_step_where<S>(group_, [&](int k) { return !(real_part(tiles_.matrix(k, k)) > 0); });
    return finite ? info : kNotFinite;
  }

  // Takes the tile as a triangular matrix, and returns info. `prior` is its own info, if known.
  BATCHLA_INLINE int adopt(bool known, int prior) {
    if constexpr (S.flags & kUnitDiagonal) {
      each_step<S>(group_, [&](int k) {
        if (group_.warp() == 0) tiles_.matrix(k, k) = T(1);
      });
      group_.sync();
    }
    FiniteProbe<Real> probe;
    tiles_.matrix.each_packed([&](T x) { probe.show(x); });
    const bool finite = group_.all(probe.all_finite());
    const int info =
        first_step_where<S>(group_, [&](int k) { return is_zero(tiles_.matrix(k, k)); });
    return prior ? prior : finite || known ? info : kNotFinite;
  }

  BATCHLA_INLINE void write_factors(bool good) {
    group_.sync();
    if (good) return;
    a_.each([&](T, int r, int j) {
      if (a_.row(r) >= j) tiles_.matrix(a_.row(r), j) = not_a_number<T>();
    });
  }

  BATCHLA_INLINE void prepare_to_solve() const {}

  BATCHLA_INLINE void solve(int first_col, bool good) const {
    // A factor that was made here is of the conjugate already.
    constexpr bool kConjugated = S.flags & kConjugate && S.flags & kFactored;
    const auto stored = [&](int i, int j) {
      return conjugate_if(kConjugated, tiles_.matrix(i, j));
    };
    const auto same_row = [&](int r) { return Distribution<S, 1>(group_).row(r); };
    if (!has_rhs<S>(group_)) return;
    substitute_tile(tiles_, first_col, good, same_row, same_row, [&](auto& x) {
      substitute<!(S.flags & kUpper), bool(S.flags & kUnitDiagonal)>(x, stored);
      if constexpr (S.flags & kHermitian) {
        substitute<false, false>(x, [&](int i, int j) { return conjugate(stored(j, i)); });
      }
    });
  }

 private:
  BATCHLA_INLINE T entry(int i, int j) const {
    return entry_of<T>(S.flags, i, j, [&] { return tiles_.matrix(i, j); });
  }

  // The first of a panel's rows that reaches the diagonal in its column c.
  static BATCHLA_INLINE constexpr int first_row(int c) { return c * A::kAcross / S.splits; }

  // Right-looking. Registers cannot be indexed, so each of a thread's columns has its own code.
  template <int C>
  BATCHLA_INLINE void factor_from() {
#pragma unroll 1
    for (int k = C * A::kAcross; k < smaller((C + 1) * A::kAcross, S.cols); ++k) {
      if (warp_ == A::warp_of(k)) finish_column<C>(k);
      group_.sync();
      subtract_outer_product<C>(k);
    }
    if constexpr (C + 1 < kCols) factor_from<C + 1>();
  }

  template <int C>
  BATCHLA_INLINE void finish_column(int k) {
    const Real pivot = group_.broadcast(real_part(a_.values[first_row(C)][C]), A::lane_of(k, k));
    // The branch in CUDA's own function keeps the compiler from spending registers on later steps.
    const Root<Real> root(pivot, rsqrt(pivot));
    if (S.splits < S.lanes && a_.col(C) != k) return;
    BATCHLA_UNROLL
    for (int r = first_row(C); r < kRows; ++r) {
      const bool below = r > first_row(C) || a_.row(r) > k;
      const T value = below ? root.divide(a_.values[r][C]) : T(root.value);
      if (a_.has_row(r) && (below || a_.row(r) == k)) tiles_.matrix(a_.row(r), k) = value;
    }
  }

  // Rows and columns outside the trailing triangle read the nearest element that is inside. What
  // they compute is never used.
  template <int C>
  BATCHLA_INLINE void subtract_outer_product(int k) {
    T column[kRows];
    BATCHLA_UNROLL
    for (int r = first_row(C); r < kRows; ++r) {
      const int i = a_.has_row(r) ? a_.row(r) : kLast;
      column[r] = tiles_.matrix(r == first_row(C) ? larger(i, k) : i, k);
    }
    BATCHLA_UNROLL
    for (int c = A::kAcross > 1 ? C : C + 1; c < kCols; ++c) {
      const int j = a_.has_col(c) ? a_.col(c) : kLast;
      const T across = conjugate(tiles_.matrix(c == C ? larger(j, k) : j, k));
      BATCHLA_UNROLL
      for (int r = first_row(c); r < kRows; ++r) {
        a_.values[r][c] = minus_product(a_.values[r][c], column[r], across);
      }
    }
  }

  Group<S> group_;
  gpu::Tiles<T, S> tiles_{group_};
  A a_{group_};
  const int warp_ = S.warps == 1 ? 0 : gpu::uniform(group_.warp());
};

}  // namespace batchla::team
