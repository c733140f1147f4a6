// Products in registers, from factors in shared memory. See `Blocking` in layout.hpp.
#pragma once

#include "batchla/algorithms/polynomial/layout.hpp"
#include "batchla/simt/group.cuh"
#include "batchla/simt/run.cuh"

namespace batchla::gpu {

// The k-th row holds all that the k-th terms of the sums need: a column of the left factor, or a
// row of the right one. In it, each thread's elements lie together in pieces.
template <class T, Spec S>
class SharedFactor {
  static constexpr Blocking kB{S};

  using Piece = Run<T, kB.piece>;

 public:
  BATCHLA_INLINE explicit SharedFactor(T* values) : values_(values) {}

  BATCHLA_INLINE T& operator()(int k, unsigned index) const {
    const unsigned own = index / kB.side;
    return piece(k, index % kB.side, own / kB.piece).values[own % kB.piece];
  }

  BATCHLA_INLINE void read(int k, int thread, T (&to)[kB.own]) const {
    BATCHLA_UNROLL
    for (int p = 0; p < kB.pieces; ++p) {
      const Piece x = piece(k, thread, p);
      BATCHLA_UNROLL
      for (int e = 0; e < smaller(kB.piece, kB.own - p * kB.piece); ++e) {
        to[p * kB.piece + e] = x.values[e];
      }
    }
  }

  // Sets a thread's r-th element to `value(r)`.
  template <class Value>
  BATCHLA_INLINE void write(int k, int thread, Value value) const {
    BATCHLA_UNROLL
    for (int p = 0; p < kB.pieces; ++p) {
      Piece x;
      BATCHLA_UNROLL
      for (int e = 0; e < kB.piece; ++e) x.values[e] = value(smaller(p * kB.piece + e, kB.own - 1));
      piece(k, thread, p) = x;
    }
  }

 private:
  BATCHLA_INLINE Piece& piece(int k, int thread, int p) const {
    return reinterpret_cast<Piece*>(values_ + k * kB.stride)[p * kB.side + thread];
  }

  T* values_;
};

// A thread's elements of a matrix.
template <class T, Spec S>
struct OwnBlock {
  static constexpr Blocking kB{S};

  T values[kB.own * kB.own];

  static BATCHLA_INLINE int row_thread(Group<S> group) {
    return unsigned(group.member()) / kB.side;
  }
  static BATCHLA_INLINE int col_thread(Group<S> group) {
    return unsigned(group.member()) % kB.side;
  }

  static BATCHLA_INLINE polynomial::At place(Group<S> group, int r, int c) {
    const int down = row_thread(group), across = col_thread(group);
    return {r * kB.own + c, r * kB.side + down, c * kB.side + across, r == c && down == across};
  }

  template <class Visit>
  static BATCHLA_INLINE void each(Group<S> group, Visit visit) {
    BATCHLA_UNROLL
    for (int e = 0; e < kB.own * kB.own; ++e) visit(place(group, e / kB.own, e % kB.own));
  }

  BATCHLA_INLINE T& operator[](polynomial::At at) { return values[at.offset]; }
  BATCHLA_INLINE const T& operator[](polynomial::At at) const { return values[at.offset]; }

  template <int Depth, bool ConjugateLeft = false>
  BATCHLA_INLINE void add_product(Group<S> group, SharedFactor<T, S> left,
                                  SharedFactor<T, S> right) {
    constexpr int kUnroll = sizeof(values) > 128 ? 4 : 8;
#pragma unroll kUnroll
    for (int k = 0; k < Depth; ++k) {
      T column[kB.own], row[kB.own];
      left.read(k, row_thread(group), column), right.read(k, col_thread(group), row);
      BATCHLA_UNROLL
      for (int e = 0; e < kB.own * kB.own; ++e) {
        values[e] = plus_product(values[e], conjugate_if(ConjugateLeft, column[e / kB.own]),
                                 row[e % kB.own]);
      }
    }
  }
};

}  // namespace batchla::gpu
