// Partial pivoting for rows that never move.
//
// Each row has a *pivot key*, which holds the position that LAPACK's exchanges would have given it.
// The key of a row that may still become a pivot is laid out to be a mask as well:
//
//   0 | ones | position, inverted | lane
//
// Masking an element's leading bits with it gives that row's *bid*. The highest bid belongs to the
// largest element, or among equals to the first, and names the lane that holds it. A row that has
// been a pivot, or is padding, has the key ~position, and its bids are negative.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/simt/panel.cuh"

namespace batchla::team {

template <class T>
struct Pivot {
  int key;
  T value;
  Divisor<T> divisor;
};

template <class T, Spec S>
class RowOrder {
  using A = Distribution<S, S.cols>;
  static constexpr int kRows = A::kRows, kLargest = 0x7fffffff;
  static constexpr int kPositionBits = (power_of_two_from(S.rows) - 1) * S.lanes;
  static constexpr int kSizeBits = kLargest & ~kPositionBits & ~(S.lanes - 1);

 public:
  BATCHLA_INLINE explicit RowOrder(Group<S> group) : group_(group) {
    const A a(group);
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) keys_[r] = a.has_row(r) ? key_at(a.row(r)) : ~0;
  }

  static BATCHLA_INLINE int position_of(int key) {
    return unsigned(~key & kPositionBits) / S.lanes;
  }

  BATCHLA_INLINE bool holds(int r, int key) const { return keys_[r] == key; }
  BATCHLA_INLINE bool is_candidate(int r) const { return keys_[r] >= 0; }

  // After the last step. Padding is at 0.
  BATCHLA_INLINE int position(int r) const {
    return S.rows > S.cols && is_candidate(r) ? position_of(keys_[r]) : ~keys_[r];
  }

  // Step k's pivot, from this lane's part of column k.
  BATCHLA_INLINE Pivot<T> find(int k, const T (&column)[kRows]) const {
    if constexpr (S.flags & kNoPivoting) {
      return highest_bid(column, [&](int r) { return holds(r, key_at(k)); });
    }
    Pivot<T> pivot = highest_bid(column, [](int) { return true; });
    // Bids hold only leading bits. In the rare case that a loser is larger, those rows try again.
    RealOf<T> own_largest = 0;
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const RealOf<T> size = magnitude(column[r]);
      own_largest = (r == 0 || size > own_largest) && is_candidate(r) ? size : own_largest;
    }
#pragma unroll 1
    while (__any_sync(gpu::kAllLanes, own_largest > magnitude(pivot.value))) {
      const Pivot<T> winner =
          highest_bid(column, [&](int r) { return magnitude(column[r]) > magnitude(pivot.value); });
      if (winner.key >= 0) pivot = winner;
    }
    return pivot;
  }

  // The pivot's row takes position k for good, and the row that was there takes the pivot's.
  BATCHLA_INLINE void exchange(int k, int pivot) {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int moved = (keys_[r] & ~kPositionBits) | (pivot & kPositionBits);
      keys_[r] = holds(r, pivot) ? ~k : holds(r, key_at(k)) ? moved : keys_[r];
    }
  }

 private:
  BATCHLA_INLINE int key_at(int position) const {
    return (kSizeBits | kPositionBits | group_.lane()) - position * S.lanes;
  }

  template <class Competes>
  BATCHLA_INLINE Pivot<T> highest_bid(const T (&column)[kRows], Competes competes) const {
    int best;
    T value;
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      int bits;
      if constexpr (Traits<T>::kComplex) {
        bits = leading_bits(magnitude(column[r]));
      } else {
        bits = leading_bits(column[r]);
      }
      const int bid = competes(r) ? (bits | ~kSizeBits) & keys_[r] : ~0;
      value = r == 0 || bid > best ? column[r] : value;
      best = r == 0 ? bid : max(best, bid);
    }
    best = group_.maximum(best);
    value = group_.broadcast(value, best);
    return {best | kSizeBits, value, Divisor<T>(value)};
  }

  Group<S> group_;
  int keys_[kRows];
};

}  // namespace batchla::team
