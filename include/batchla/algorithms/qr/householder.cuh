// Householder's steps on a block's columns. Each step ends with a barrier.
#pragma once

#include "batchla/algorithms/qr/columns.cuh"
#include "batchla/math/reflector.hpp"

namespace batchla::block {

template <class T, Spec S>
class Householder {
  using Real = RealOf<T>;
  using Subgroup = Subgroups<S>;

  // A thread has this many rows of this many columns in registers at once.
  static constexpr int kDepth = gpu::kBandDepth, kChunk = sizeof(T) > 8 ? 2 : 4;

 public:
  const Columns<T, S> columns;
  const int rows;

  BATCHLA_INLINE Householder(gpu::Group<S> group, const Call& call, int64 index)
      : columns(group, call, index), rows(call.operands[kA].rows), subgroups_(group, 0) {}

  // Overwrites column k with its reflector, and returns tau.
  BATCHLA_INLINE T make_reflector(int k) {
    const Reflector<T> h = reflector(k, k);
    T* const x = columns[k];
    __syncthreads();
    each_row(k, rows, [&](int i) { x[i] = i == k ? T(h.head) : h.tail(x[i]); });
    return h.tau;
  }

  // Applies I - scale v v^H to the columns from `first` to before `end`. v has its 1 in row k.
  BATCHLA_INLINE void reflect(const T* v, T scale, int k, int first, int end) {
#pragma unroll 1
    for (int j = first; j < end && !is_zero(scale); j += Subgroup::kCount * kChunk) {
      reflect_chunk(v, scale, k, j + subgroups_.index(), end);
    }
    __syncthreads();
  }

  // Turns reflector k into the same column of Q, once the later columns have had it applied.
  BATCHLA_INLINE void expand(int k, T tau) const {
    T* const x = columns[k];
    each_row(0, rows,
             [&](int i) { x[i] = minus_product(T(i == k), tau, i > k ? x[i] : T(i == k)); });
  }

  // Exchanges column k with the first of the longest up to `end`, and returns where that was.
  BATCHLA_INLINE int bring_longest_column_to(int k, int end) {
    Real length = -1;
    int longest = k;
#pragma unroll 1
    for (int first = k; first < end; first += Subgroup::kCount) {
      const int j = smaller(first + subgroups_.index(), end - 1);
      const Real other = magnitude(reflector(k, j).head);
      if (other > length) length = other, longest = j;
    }
    const bool wins = length == subgroups_.template largest<Subgroup::kThreads>(length);
    longest = -subgroups_.template largest<Subgroup::kThreads>(wins ? -longest : -end);
    T *const x = columns[k], *const y = columns[longest];
    __syncthreads();
    each_row(0, rows, [&](int i) { swap_if(true, x[i], y[i]); });
    return longest;
  }

  // A step of back substitution with r, which is R's column k. Row k is left undivided.
  BATCHLA_INLINE void eliminate_above(const T* r, int k, int end) const {
    const Divisor<T> pivot = pivot_divisor(r[k]);
#pragma unroll 1
    for (int j = subgroups_.index(); j < end; j += Subgroup::kCount) {
      T* const x = columns[j];
      const T known = pivot(x[k]);
      for (int i = subgroups_.member(); i < k; i += S.splits)
        x[i] = minus_product(x[i], r[i], known);
    }
    __syncthreads();
  }

  // The least of the block's values.
  BATCHLA_INLINE int least(int x) { return -subgroups_.template largest<Subgroup::kThreads>(-x); }

  // Deals indices out to the whole block.
  template <class Visit>
  static BATCHLA_INLINE void each_row(int first, int end, Visit visit) {
    each_index(first + threadIdx.x, end, Subgroup::kThreads, visit);
    __syncthreads();
  }

 private:
  // Of column j, from row k down.
  BATCHLA_INLINE Reflector<T> reflector(int k, int j) {
    const T* const x = columns[j];
    const auto each = [&](auto visit) {
      each_index(k + 1 + subgroups_.member(), rows, S.splits, [&](int i) { visit(x[i]); });
    };
    return {x[k], each, subgroups_};
  }

  // Goes down the columns in bands for the inner products, and back up to subtract. So the last
  // band, which is often the only one, is read once.
  BATCHLA_INLINE void reflect_chunk(const T* reflector, T scale, int k, int first, int end) {
    constexpr int kBand = kDepth * S.splits;
    T v[kDepth], x[kChunk][kDepth], sums[kChunk], *at[kChunk];
    int heights[kChunk];
    BATCHLA_UNROLL
    for (int c = 0; c < kChunk; ++c) {
      const int j = first + c * Subgroup::kCount;
      at[c] = columns[smaller(j, end - 1)] + k + subgroups_.member();
      heights[c] = j < end ? rows - k - subgroups_.member() : 0;
      sums[c] = T(0);
    }
    const auto each = [&](int top, auto visit) {
      BATCHLA_UNROLL
      for (int r = 0; r < kDepth; ++r) {
        BATCHLA_UNROLL
        for (int c = 0; c < kChunk; ++c) visit(r, c, r * S.splits < heights[c] - top);
      }
    };
    const auto read = [&](int top) {
      each(top, [&](int r, int c, bool inside) {
        if (c == 0)
          v[r] = inside ? (reflector + k + subgroups_.member() + top)[r * S.splits] : T(0);
        x[c][r] = inside ? (at[c] + top)[r * S.splits] : T(0);
      });
      if (top + subgroups_.member() == 0) v[0] = T(1);
    };

    int top = 0;
#pragma unroll 1
    for (;; top += kBand) {
      read(top);
      each(top, [&](int r, int c, bool) { sums[c] = plus_inner(sums[c], v[r], x[c][r]); });
      if (rows - k - top <= kBand) break;
    }
    subgroups_.add_up(sums);
    BATCHLA_UNROLL
    for (T& sum : sums) sum = sum * scale;
#pragma unroll 1
    for (;; read(top -= kBand)) {
      each(top, [&](int r, int c, bool inside) {
        if (inside) (at[c] + top)[r * S.splits] = minus_product(x[c][r], v[r], sums[c]);
      });
      if (top == 0) break;
    }
  }

  Subgroup subgroups_;
};

}  // namespace batchla::block
