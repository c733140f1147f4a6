// Gaussian elimination in a team's registers.
//
// Rows never move. Each one knows the position that LAPACK's exchanges would have given it, and is
// below the diagonal at step k while that position is more than k.
//
// For an inverse, the rows above the diagonal are eliminated too, as Gauss and Jordan did. Each
// column that is done then holds a column of the inverse, with rows not yet divided by their
// pivots.
#pragma once

#include "../divisor.hpp"
#include "panel.cuh"

namespace batchla::team {

template <class T, Spec S>
class Elimination {
  using G = Group<S>;
  using A = Panel<T, S, S.cols>;
  static constexpr int kRows = A::kRows, kCols = A::kCols;
  static constexpr bool kJordan = S.inverts_by_elimination();

  struct Pivot {
    T value;
    int position;
  };

 public:
  A a;
  int position[kRows];  // Negative for padding.

  // Works on `a` in place. The pivots go to their tile, and U's diagonal to the matrix's tile.
  BATCHLA_INLINE void run() {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) position[r] = A::has_row(r) ? A::row(r) : -1;
    run_from<0>();
  }

 private:
  // Registers cannot be indexed, so a step is compiled for one of a warp's columns, C. To keep the
  // code small, several columns take turns in that place, and end up where they began.
  static BATCHLA_INLINE constexpr int turns_at(int c) {
    return smaller(kJordan && S.warps == 1 ? kCols : S.turns % 100,
                   ceil_div(S.steps(), S.warps) - c);
  }

  template <int C>
  BATCHLA_INLINE void run_from() {
    constexpr int kEnd = C + turns_at(C), kLast = smaller(kEnd * S.warps, S.steps());
    int waiting = turns_at(C);
#pragma unroll 1
    for (int k = C * S.warps; k < kLast; ++k) {
      const bool owner = G::warp() == unsigned(k) % S.warps;
      T multipliers[kRows];
      int pivot;
      if (owner) {
        pivot = divide_column<C>(k, multipliers);
        rotate<C, kEnd>();
        --waiting;
      }
      if constexpr (S.warps > 1) pivot = share_multipliers(k, owner, multipliers);
      update<C>(pivot, multipliers, [&](int c) {
        return kJordan ? c != kEnd - 1 || !owner : c >= kEnd || c < C + waiting;
      });
      BATCHLA_UNROLL
      for (int r = 0; r < kRows; ++r) position[r] = after_exchange(position[r], k, pivot);
    }
    if (kLast < kEnd * S.warps && waiting) rotate<C, kEnd>();
    if constexpr (kLast < S.steps()) run_from<kEnd>();
  }

  template <int First, int End>
  BATCHLA_INLINE void rotate() {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const T done = a.values[r][First];
      BATCHLA_UNROLL
      for (int c = First + 1; c < End; ++c) a.values[r][c - 1] = a.values[r][c];
      a.values[r][End - 1] = done;
    }
  }

  // Passes the owner's multipliers to the other warps, and returns the pivot.
  BATCHLA_INLINE int share_multipliers(int k, bool owner, T (&multipliers)[kRows]) const {
    // Two buffers, so that one barrier a step is enough.
    T* const shared =
        G::template shared<T>(G::kLayout.multipliers) + (k & 1) * kRows * gpu::kWarp + G::lane();
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (owner) shared[r * gpu::kWarp] = multipliers[r];
    }
    G::sync();
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) multipliers[r] = shared[r * gpu::kWarp];
    return tiles_.pivots(k);
  }

  // Turns column k into multipliers, which are zero for rows that take no part. Returns the pivot.
  template <int C>
  BATCHLA_INLINE int divide_column(int k, T (&multipliers)[kRows]) {
    const Pivot pivot = find_pivot<C>(k);
    if (G::lane() == 0) {
      tiles_.pivots(k) = pivot.position;
      tiles_.matrix(k, k) = pivot.value;
    }
    const Divisor<T> divisor = pivot_divisor(pivot.value);
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      T& entry = a.values[r][C];
      const bool eliminated = position[r] != pivot.position && (kJordan || position[r] >= k);
      const T quotient = divisor.finite(entry);
      multipliers[r] = eliminated ? quotient : T(0);
      if constexpr (kJordan) {
        entry = eliminated ? -quotient : T(1);
      } else {
        entry = eliminated ? quotient : entry;
      }
    }
    return pivot.position;
  }

  // LAPACK's choice: the first of the largest. One 32-bit reduction compares leading bits, then
  // positions. In the rare case that a loser is larger in its other bits, those rows try again.
  template <int C>
  BATCHLA_INLINE Pivot find_pivot(int k) const {
    constexpr unsigned kPositionMask = 255;
    static_assert(S.rows <= kPositionMask);
    unsigned keys[kRows];
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const bool candidate = S.flags & kNoPivoting ? position[r] == k : position[r] >= k;
      const unsigned size = leading_bits(magnitude(a.values[r][C])) << 1;
      keys[r] = candidate ? (size | kPositionMask) ^ position[r] : 0;
    }
    Pivot pivot{};
    bool beaten;
#pragma unroll 1
    do {
      unsigned key = keys[0];
      T value = a.values[0][C];
      BATCHLA_UNROLL
      for (int r = 1; r < kRows; ++r) {
        value = keys[r] > key ? a.values[r][C] : value;
        key = max(key, keys[r]);
      }
      const unsigned best = G::maximum(key);
      value = G::broadcast(value, G::lane_where(key == best));
      if (S.lanes == gpu::kWarp || best != 0) pivot = {value, int(~best & kPositionMask)};
      beaten = false;
      BATCHLA_UNROLL
      for (int r = 0; r < kRows; ++r) {
        keys[r] = magnitude(a.values[r][C]) > magnitude(value) ? keys[r] : 0;
        beaten |= keys[r] != 0;
      }
    } while (__any_sync(gpu::kAllLanes, beaten));
    return pivot;
  }

  // Whether column c can need an update from the step that is compiled for column C.
  template <int C>
  static BATCHLA_INLINE constexpr bool may_be_live(int c) {
    return (kJordan || c >= C) && (S.warps > 1 || c != C + turns_at(C) - 1);
  }

  // Subtracts multiples of the pivot's row from this warp's live columns.
  template <int C, class IsLive>
  BATCHLA_INLINE void update(int pivot, const T (&multipliers)[kRows], IsLive is_live) {
    bool mine = false;
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) mine |= position[r] == pivot;
    T row[kCols];
    share_row<C, 0>(pivot, G::lane_where(mine), row);
    BATCHLA_UNROLL
    for (int c = 0; c < kCols; ++c) {
      if (!may_be_live<C>(c)) continue;
      const T above = is_live(c) ? row[c] : T(0);
      BATCHLA_UNROLL
      for (int r = 0; r < kRows; ++r) {
        a.values[r][c] = minus_product(a.values[r][c], multipliers[r], above);
      }
    }
  }

  // Gives every lane the pivot's row, which is one of the holder's rows from R on. This is done by
  // shuffles, because a store to shared memory costs as much for one lane as for all of them.
  template <int C, int R>
  BATCHLA_INLINE void share_row(int pivot, int holder, T (&row)[kCols]) const {
    // Where a warp has one team, a branch can replace the selects for each column.
    constexpr bool kBranch = S.lanes == gpu::kWarp && R + 1 < kRows && S.turns % 1000 < 100;
    if constexpr (kBranch) {
      if (!__any_sync(gpu::kAllLanes, position[R] == pivot)) {
        return share_row<C, R + 1>(pivot, holder, row);
      }
    }
    BATCHLA_UNROLL
    for (int c = 0; c < kCols; ++c) {
      if (!may_be_live<C>(c)) continue;
      T value = a.values[R][c];
      BATCHLA_UNROLL
      for (int r = R + 1; r < (kBranch ? 0 : kRows); ++r) {
        value = position[r] == pivot ? a.values[r][c] : value;
      }
      row[c] = G::broadcast(value, holder);
    }
    // Keeps the compiler from merging the branches, which would index registers at run time.
    asm volatile("// row %0" ::"n"(R));
  }

  gpu::Tiles<T, S> tiles_;
};

}  // namespace batchla::team
