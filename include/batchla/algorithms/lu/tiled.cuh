// P A = L U with partial pivoting, and the solves, inverse and determinant that follow from it, in
// the tile tier. See strip/workspace.cuh. The matrix may have any shape and rank.
//
// No row is ever exchanged. Each row of the factors lies where the row of A did that it came from,
// and a new strip is loaded in the order that the pivots so far have given.
#pragma once

#include "batchla/algorithms/lu/determinant.cuh"
#include "batchla/algorithms/lu/strip_elimination.cuh"
#include "batchla/algorithms/strip/result.cuh"

namespace batchla::tiled {

template <class T, Spec S>
class Lu {
  using Work = Workspace<T, S>;
  static constexpr int kTile = Work::kTile;

 public:
  // The inverse's transpose is P^T L^-T U^-T, whose first solve can skip the identity's zeros.
  static constexpr bool kTransposesResult = S.task == kInvert && !(S.flags & kTranspose);
  static constexpr bool kTransposed = S.flags & kTranspose || kTransposesResult;

  BATCHLA_INLINE explicit Lu(Work& work) : work_(work) {}

  BATCHLA_INLINE int factor() {
    work_.deal(work_.rows(), [&](int i) { origins()[i] = positions()[i] = i; });
    work_.group.sync();
#pragma unroll 1
    for (int left = 0; left < work_.n(); left += kTile) {
      work_.load_matrix(left, 0, [&](int i) { return positions()[i]; });
      if (left > 0) {
        Substitution<T, S, kTile, false, true>::run(work_, view<false>(work_.factors(), origin()),
                                                    work_.tiles(),
                                                    smaller(left / kTile, work_.tiles()));
      }
      StripElimination<T, S> elimination(work_, left, exchanges());
      elimination.run();
      if (stores_u_at_once()) result().store_strip(left, 0, left);
      work_.keep(left, stores_u_at_once() || S.task == kNoTask ? left : 0, left, origin());
      elimination.panel.each([&](int r, int i) {
        const int k = elimination.positions[r];
        const bool is_pivot = k >= work_.margin && k < smaller(left + kTile, work_.steps());
        if (is_pivot && is_zero(work_.strip()(i, k - left))) work_.note_failure(k);
      });
      reorder(elimination);
    }
    if (!(S.flags & kNoPivoting) && work_.m() == work_.n()) cancel_repeated_row();
    return work_.info();
  }

  BATCHLA_INLINE int adopt() {
    const Strided<int> pivots = work_.template at<int>(kPivots);
    bool valid = true;
    work_.deal_steps([&](int k) {
      const unsigned pivot = pivots(k - work_.margin);
      valid &= pivot < work_.n() - work_.margin;
      exchanges()[k] = pivot + work_.margin;
    });
    valid = work_.group.all(valid);
    work_.deal(work_.rows(), [&](int i) {
      int position = i;
#pragma unroll 4
      for (int k = work_.margin; valid && k < work_.n(); ++k)
        position = after_exchange(position, k, exchanges()[k]);
      origins()[position] = i, positions()[i] = position;
    });
    work_.keep_matrix(origin());
    work_.note_zeros([&](int k) { return entry(k, k); });
    const int info = work_.info();
    return valid ? info : kBadPivots;
  }

  BATCHLA_INLINE void store_factors(int info) const {
    if constexpr (S.task == kFactor) {
      const bool good = survives_zero_pivot(S.routine, S.flags) ? info >= 0 : info == 0;
      good ? result().store_factors(origin(), stores_u_at_once()) : result().fill_with_nan();
      const Strided<int> pivots = work_.template at<int>(kPivots);
      work_.deal_steps([&](int k) { pivots(k - work_.margin) = exchanges()[k] - work_.margin; });
    } else if (S.task == kNoTask && work_.warp() == 0) {
      Determinant<T> det;
#pragma unroll 4
      for (int k = work_.margin + work_.lane(); k < work_.n(); k += kWarp) {
        det.multiply_by_pivot(entry(k, k), exchanges()[k] != k);
      }
      det = gpu::product_over_lanes<T, S>(work_.group, det);
      if (work_.lane() == 0) store_determinant(work_.call, S.routine, work_.index, det, info);
    }
  }

  BATCHLA_INLINE int place_of_rhs(int i) const { return kTransposed ? i : positions()[i]; }
  BATCHLA_INLINE int place_of_solution(int i) const { return kTransposed ? positions()[i] : i; }

  BATCHLA_INLINE void solve(int left) const {
    const auto triangles = view<kTransposed, bool(S.flags & kConjugate)>(work_.factors(), origin());
    substitute<S.width, false, !kTransposed>(work_, triangles, work_.n(),
                                             S.task == kInvert ? left : -1);
    substitute<S.width, true, kTransposed>(work_, triangles, work_.n());
  }

 private:
  BATCHLA_INLINE Result<T, S> result() const { return {work_, kX}; }

  // The row of A that is at each position, and the inverse of that order.
  BATCHLA_INLINE int* origins() const { return work_.template row_values<int>(0); }
  BATCHLA_INLINE int* positions() const { return work_.template row_values<int>(1); }
  BATCHLA_INLINE int* exchanges() const { return work_.template row_values<int>(2); }

  BATCHLA_INLINE auto origin() const {
    return [rows = origins()](int position) { return rows[position]; };
  }

  // The rows above a strip's diagonal tile are final, but the matrix itself is needed to the end.
  BATCHLA_INLINE bool stores_u_at_once() const {
    return S.task == kFactor && work_.call.operands[kX].data != work_.call.operands[kA].data;
  }

  BATCHLA_INLINE T& entry(int i, int j) const { return work_.factors()(origins()[i], j); }

  // This ends with a barrier.
  BATCHLA_INLINE void reorder(const StripElimination<T, S>& elimination) const {
    int rows[Panel<T, S>::kRows];
    elimination.panel.each([&](int r, int i) { rows[r] = i < work_.m() ? origins()[i] : -1; });
    work_.group.sync();
    elimination.panel.each([&](int r, int) {
      if (rows[r] < 0) return;
      origins()[elimination.positions[r]] = rows[r],
      positions()[rows[r]] = elimination.positions[r];
    });
    work_.group.sync();
  }

  // Plain elimination cancels a row exactly if it repeats another, or does so but for a sign or a
  // power of two. Here its pivot's row is summed in another order, so it keeps rounding errors, and
  // is the last to be chosen. This finds such a row, and gives it its exact factors.
  BATCHLA_INLINE void cancel_repeated_row() {
    const int last = work_.n() - 1;
    int found = -1;
#pragma unroll 1
    for (int first = work_.warp() * kWarp; first < last; first += S.threads()) {
      const T multiplier = first + work_.lane() < last ? entry(last, first + work_.lane()) : T(0);
      const bool is_exact =
          magnitude(real_part(multiplier)) * binade(multiplier).scale == RealOf<T>(0.5);
#pragma unroll 1
      for (unsigned lanes = work_.group.ballot(is_exact); lanes; lanes &= lanes - 1) {
        const int lane = __ffs(lanes) - 1;
        if (repeats(last, first + lane, work_.group.broadcast(multiplier, lane)))
          found = first + lane;
      }
    }
    found = work_.maximum(found);
    if (found < 0) return;
    work_.note_failure(last);
    work_.deal(work_.n(), [&](int j) {
      if (j != found) entry(last, j) = j < found ? entry(last, found) * entry(found, j) : T(0);
    });
    work_.group.sync();
  }

  // Whether the row of A at one position is this multiple of the row at another.
  BATCHLA_INLINE bool repeats(int position, int other, T multiple) const {
    const Strided<T> a = work_.window(kA).x;
#pragma unroll 1
    for (int j = work_.margin + work_.lane(); j - work_.lane() < work_.n(); j += kWarp) {
      const bool differs =
          j < work_.n() && !is_zero(a(origins()[position], j) - a(origins()[other], j) * multiple);
      if (work_.group.ballot(differs)) return false;
    }
    return true;
  }

  Work& work_;
};

}  // namespace batchla::tiled
