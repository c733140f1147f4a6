// Partial pivoting for rows that never move.
//
// Each row has a ticket, which holds the position that LAPACK's exchanges would have given it. The
// ticket of a row that may still become a pivot is laid out to be a mask as well:
//
//   0 | ones | position, inverted | lane
//
// Masking an element's leading bits with it gives a key. The largest key belongs to the largest
// element, or among equals to the first, and names the lane that holds it. A row that has been a
// pivot, or is padding, has the ticket ~position, and its keys are negative.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/simt/panel.cuh"

namespace batchla::team {

template <class T>
struct Pivot {
  int ticket;
  T value;
  Divisor<T> divisor;
};

template <class T, Spec S>
class RowOrder {
  using G = Group<S>;
  using A = Panel<T, S, S.cols>;
  static constexpr int kRows = A::kRows, kLargest = 0x7fffffff;
  static constexpr int kPositionBits = (power_of_two_from(S.rows) - 1) * S.lanes;
  static constexpr int kSizeBits = kLargest & ~kPositionBits & ~(S.lanes - 1);

 public:
  BATCHLA_INLINE RowOrder() {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) tickets_[r] = A::has_row(r) ? ticket_at(A::row(r)) : ~0;
  }

  static BATCHLA_INLINE int position_of(int ticket) {
    return unsigned(~ticket & kPositionBits) / S.lanes;
  }

  BATCHLA_INLINE bool holds(int r, int ticket) const { return tickets_[r] == ticket; }
  BATCHLA_INLINE bool is_candidate(int r) const { return tickets_[r] >= 0; }

  // After the last step. Padding is at 0.
  BATCHLA_INLINE int position(int r) const {
    return S.rows > S.cols && is_candidate(r) ? position_of(tickets_[r]) : ~tickets_[r];
  }

  // Step k's pivot, from this lane's part of column k.
  BATCHLA_INLINE Pivot<T> find(int k, const T (&column)[kRows]) const {
    if constexpr (S.flags & kNoPivoting) {
      return largest_key(column, [&](int r) { return holds(r, ticket_at(k)); });
    }
    Pivot<T> pivot = largest_key(column, [](int) { return true; });
    // Keys hold only leading bits. In the rare case that a loser is larger, those rows try again.
    RealOf<T> own_largest = 0;
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const RealOf<T> size = magnitude(column[r]);
      own_largest = (r == 0 || size > own_largest) && is_candidate(r) ? size : own_largest;
    }
#pragma unroll 1
    while (__any_sync(gpu::kAllLanes, own_largest > magnitude(pivot.value))) {
      const Pivot<T> winner =
          largest_key(column, [&](int r) { return magnitude(column[r]) > magnitude(pivot.value); });
      if (winner.ticket >= 0) pivot = winner;
    }
    return pivot;
  }

  // The pivot's row takes position k for good, and the row that was there takes the pivot's.
  BATCHLA_INLINE void exchange(int k, int pivot) {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int moved = (tickets_[r] & ~kPositionBits) | (pivot & kPositionBits);
      tickets_[r] = holds(r, pivot) ? ~k : holds(r, ticket_at(k)) ? moved : tickets_[r];
    }
  }

 private:
  static BATCHLA_INLINE int ticket_at(int position) {
    return (kSizeBits | kPositionBits | G::lane()) - position * S.lanes;
  }

  template <class Competes>
  BATCHLA_INLINE Pivot<T> largest_key(const T (&column)[kRows], Competes competes) const {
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
      const int key = competes(r) ? (bits | ~kSizeBits) & tickets_[r] : ~0;
      value = r == 0 || key > best ? column[r] : value;
      best = r == 0 ? key : max(best, key);
    }
    best = G::maximum(best);
    value = G::broadcast(value, best);
    return {best | kSizeBits, value, Divisor<T>(value)};
  }

  int tickets_[kRows];
};

}  // namespace batchla::team
