// Gaussian elimination in a team's registers.
//
// Rows never move. Each one knows the position that LAPACK's exchanges would have given it, and is
// live at step k while that position is at least k.
#pragma once

#include "../divisor.hpp"
#include "panel.cuh"

namespace batchla::team {

template <class T, Spec S>
class Elimination {
  using G = Group<S>;
  using A = Panel<T, S, S.cols>;
  static constexpr int kRows = A::kRows, kCols = A::kCols;
  static constexpr int kPerChunk = gpu::kChunkBytes / sizeof(T);

  struct alignas(gpu::kChunkBytes) Chunk {
    T values[kPerChunk];
  };

  struct Pivot {
    T value;
    int position;
  };

 public:
  A a;
  int position[kRows];  // Negative for padding.

  // Factors `a` in place. The pivots go to their tile, and U's diagonal to the matrix's tile.
  BATCHLA_INLINE void run() {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) position[r] = A::has_row(r) ? A::row(r) : -1;
    run_from<0>();
  }

 private:
  // Registers cannot be indexed, so each of a warp's columns has its own copy of the step.
  template <int C>
  BATCHLA_INLINE void run_from() {
    constexpr int steps = smaller(S.warps, S.steps() - C * S.warps);
#pragma unroll 1
    for (int owner = 0; owner < steps; ++owner) step<C>(owner);
    if constexpr ((C + 1) * S.warps < S.steps()) run_from<C + 1>();
  }

  template <int C>
  BATCHLA_INLINE void step(int owner) {
    const int k = C * S.warps + owner;
    T multipliers[kRows];
    int pivot;
    if (G::warp() == owner) pivot = divide_column<C>(k, multipliers);
    if constexpr (S.warps > 1) {
      // Two buffers, so that one barrier a step is enough.
      T* const shared = G::template shared<T>(G::kLayout.multipliers) + k % 2 * kRows * gpu::kWarp;
      if (G::warp() == owner) {
        BATCHLA_UNROLL
        for (int r = 0; r < kRows; ++r) shared[A::row(r)] = multipliers[r];
      }
      G::sync();
      BATCHLA_UNROLL
      for (int r = 0; r < kRows; ++r) multipliers[r] = shared[A::row(r)];
      pivot = tiles_.pivots(k);
    }
    update_from<(S.warps > 1 ? C : C + 1)>(pivot, multipliers, S.warps == 1 || G::warp() > owner);
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) position[r] = after_exchange(position[r], k, pivot);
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
      const bool below = position[r] >= k && position[r] != pivot.position;
      const T quotient = divisor.finite(a.values[r][C]);
      multipliers[r] = below ? quotient : T(0);
      a.values[r][C] = below ? quotient : a.values[r][C];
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
      value = G::broadcast(value, 31 - __clz(G::ballot(key == best)));
      if (best != 0) pivot = {value, int(~best & kPositionMask)};
      beaten = false;
      BATCHLA_UNROLL
      for (int r = 0; r < kRows; ++r) {
        keys[r] = magnitude(a.values[r][C]) > magnitude(value) ? keys[r] : 0;
        beaten |= keys[r] != 0;
      }
    } while (__any_sync(gpu::kAllLanes, beaten));
    return pivot;
  }

  // Subtracts multiples of the pivot's row from this warp's columns, from `First` on. The row
  // passes through shared memory, where one access carries as much as four shuffles.
  template <int First>
  BATCHLA_INLINE void update_from(int pivot, const T (&multipliers)[kRows], bool first_too) {
    if constexpr (First < kCols) {
      constexpr int kFirstChunk = First / kPerChunk, kChunks = ceil_div(kCols, kPerChunk);
      Chunk* const row = G::template shared<Chunk>(G::kLayout.pivot_rows) +
                         (G::team() + G::warp()) * S.pivot_row_chunks();
      __syncwarp();
      BATCHLA_UNROLL
      for (int r = 0; r < kRows; ++r) {
        BATCHLA_UNROLL
        for (int q = kFirstChunk; q < kChunks; ++q) {
          Chunk chunk;
          BATCHLA_UNROLL
          for (int e = 0; e < kPerChunk; ++e) {
            chunk.values[e] = a.values[r][smaller(q * kPerChunk + e, kCols - 1)];
          }
          if (position[r] == pivot) row[q] = chunk;
        }
      }
      __syncwarp();
      BATCHLA_UNROLL
      for (int q = kFirstChunk; q < kChunks; ++q) {
        const Chunk chunk = row[q];
        BATCHLA_UNROLL
        for (int e = 0; e < kPerChunk; ++e) {
          const int c = q * kPerChunk + e;
          if (c < First || c >= kCols || (c == First && !first_too)) continue;
          BATCHLA_UNROLL
          for (int r = 0; r < kRows; ++r) {
            a.values[r][c] = minus_product(a.values[r][c], multipliers[r], chunk.values[e]);
          }
        }
      }
    }
  }

  gpu::Tiles<T, S> tiles_;
};

}  // namespace batchla::team
