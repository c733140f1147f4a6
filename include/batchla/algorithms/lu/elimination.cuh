// Right-looking Gaussian elimination with partial pivoting, in a team's registers.
//
// Rows are dealt to lanes and columns to warps. The warp that owns column k finds its pivot and its
// multipliers, and the others get them through shared memory, so a step takes one barrier at most.
//
// For an inverse, the rows above the diagonal are eliminated too (Gauss-Jordan). Each column that
// is done then holds a column of the inverse, with rows not yet divided by their pivots.
#pragma once

#include "batchla/algorithms/factorization/tiles.cuh"
#include "batchla/algorithms/lu/layout.hpp"
#include "batchla/algorithms/lu/pivoting.cuh"

namespace batchla::team {

template <class T, Spec S>
class Elimination {
  using A = Panel<T, S, S.cols>;
  static constexpr int kRows = A::kRows, kCols = A::kCols;
  static constexpr bool kJordan = inverts_by_elimination(S);
  static constexpr gpu::LuLayout kLayout{S};

 public:
  A a;
  RowOrder<T, S> order;

  BATCHLA_INLINE explicit Elimination(Group<S> group) : a(group), order(group), group_(group) {}

  // Works on `a` in place, from each warp's column C on. The pivots go to their tile, and U's
  // diagonal to the matrix's tile.
  //
  // Registers cannot be indexed, so a step is compiled for one column, C. To keep the code within
  // the instruction cache, one rolled loop serves the columns up to `kEnd`: each is rotated into
  // that place for its step, and all end where they began. In one warp, Gauss-Jordan can roll all
  // of its columns at no cost. In several, a long rotation costs registers.
  template <int C = 0>
  BATCHLA_INLINE void run() {
    constexpr int kRolled = !kJordan ? S.rolled : S.warps > 1 ? smaller(S.rolled, 4) : kCols;
    constexpr int kEnd = smaller(C + kRolled, ceil_div(S.steps(), S.warps));
    constexpr int kEndStep = smaller(kEnd * S.warps, S.steps());
    int waiting = kEnd - C;
#pragma unroll 1
    for (int k = C * S.warps; k < kEndStep; ++k) {
      const bool owner = warp_ == unsigned(k) % S.warps;
      T multipliers[kRows];
      int pivot;
      if (owner) {
        pivot = divide_column<C>(k, multipliers);
        rotate<C, kEnd>();
        --waiting;
      }
      if constexpr (S.warps > 1) share(k, owner, pivot, multipliers);
      BATCHLA_UNROLL
      for (int c = kJordan ? 0 : C; c < kCols; ++c) {
        if (S.warps == 1 && c == kEnd - 1) continue;
        const bool done = kJordan ? c == kEnd - 1 && owner : c < kEnd && c >= C + waiting;
        const T above = pivot_row_entry(c, pivot);
        subtract(c, multipliers, done ? T(0) : above);
      }
      order.exchange(k, pivot);
    }
    if (kEndStep < kEnd * S.warps && waiting) rotate<C, kEnd>();
    if constexpr (kEndStep < S.steps()) run<kEnd>();
  }

 private:
  // Turns column k into multipliers, which are zero for rows that take no part. Returns the
  // pivot's key.
  template <int C>
  BATCHLA_INLINE int divide_column(int k, T (&multipliers)[kRows]) {
    T column[kRows];
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) column[r] = a.values[r][C];
    const Pivot<T> pivot = order.find(k, column);
    if (group_.lane() == 0) {
      tiles_.pivots(k) = order.position_of(pivot.key);
      tiles_.matrix(k, k) = pivot.value;
    }
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const bool eliminated =
          !order.holds(r, pivot.key) && !is_zero(pivot.value) && (kJordan || order.is_candidate(r));
      const T quotient = pivot.divisor.finite(column[r]);
      multipliers[r] = eliminated ? quotient : T(0);
      if constexpr (kJordan) {
        a.values[r][C] = eliminated ? -quotient : T(1);
      } else {
        a.values[r][C] = eliminated ? quotient : column[r];
      }
    }
    return pivot.key;
  }

  template <int First, int End>
  BATCHLA_INLINE void rotate() {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const T first = a.values[r][First];
      BATCHLA_UNROLL
      for (int c = First + 1; c < End; ++c) a.values[r][c - 1] = a.values[r][c];
      a.values[r][End - 1] = first;
    }
  }

  // From the column's owner to the other warps. With two buffers, one barrier a step is enough.
  BATCHLA_INLINE void share(int k, bool owner, int& pivot, T (&multipliers)[kRows]) const {
    int& key = group_.template shared<int>(kLayout.pivot_keys)[k & 1];
    T* const column = group_.template shared<T>(kLayout.multipliers) +
                      (k & 1) * kRows * gpu::kWarp + group_.lane();
    if (owner && group_.lane() == 0) key = pivot;
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (owner) column[r * gpu::kWarp] = multipliers[r];
    }
    group_.sync();
    pivot = key;
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) multipliers[r] = column[r * gpu::kWarp];
  }

  // By a shuffle, because a store to shared memory costs as much for one lane as for all of them.
  BATCHLA_INLINE T pivot_row_entry(int c, int pivot) const {
    T value = a.values[0][c];
    BATCHLA_UNROLL
    for (int r = 1; r < kRows; ++r) value = order.holds(r, pivot) ? a.values[r][c] : value;
    return group_.broadcast(value, pivot);
  }

  BATCHLA_INLINE void subtract(int c, const T (&multipliers)[kRows], T above) {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      a.values[r][c] = minus_product(a.values[r][c], multipliers[r], above);
    }
  }

  Group<S> group_;
  gpu::Tiles<T, S> tiles_{group_};
  const int warp_ = S.warps == 1 ? 0 : gpu::uniform(group_.warp());
};

}  // namespace batchla::team
