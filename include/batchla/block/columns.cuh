// Columns of any length that a block works on, and how its threads share them out.
//
// The last columns, which a factorization visits most, are in shared memory. Those that do not fit
// there are in the scratch operand kZ. A *crew* of `splits` threads shares a column: part of a
// warp, or the whole block.
#pragma once

#include "../gpu/tile.cuh"

namespace batchla::block {

using gpu::kWarp;
using gpu::Spec;

// With the count known first, the loads of several turns are in flight together.
template <class Visit>
BATCHLA_INLINE void each_index(unsigned first, unsigned end, unsigned step, Visit visit) {
  const int count = first < end ? ceil_div(end - first, step) : 0;
#pragma unroll 4
  for (int turn = 0; turn < count; ++turn) visit(first + turn * step);
}

// Combines values across threads. The whole block must call each function.
template <Spec S>
class Crews {
  using G = gpu::Group<S>;

 public:
  static constexpr int kThreads = S.threads(), kCount = kThreads / S.splits;

  static BATCHLA_INLINE int index() { return threadIdx.x / S.splits; }
  static BATCHLA_INLINE int member() { return threadIdx.x % S.splits; }

  // Over `Width` neighbours, each of which gets the same bits.
  template <int Width, class T, int N, class Combine>
  BATCHLA_INLINE void reduce(T (&x)[N], Combine combine) {
    if constexpr (Width > kWarp) {
      static_assert(Width == kThreads);
      reduce_over_block(x, combine);
    } else {
      BATCHLA_UNROLL
      for (T& y : x) y = G::template reduce<Width>(y, combine);
    }
  }

  template <class T, int N>
  BATCHLA_INLINE void add_up(T (&x)[N]) {
    reduce<S.splits>(x, [](T p, T q) { return p + q; });
  }

  template <class Real>
  BATCHLA_INLINE Real total(Real x) {
    Real one[] = {x};
    add_up(one);
    return one[0];
  }

  template <int Width = S.splits, class Real>
  BATCHLA_INLINE Real largest(Real x) {
    Real one[] = {x};
    reduce<Width>(one, [](Real p, Real q) { return larger(p, q); });
    return one[0];
  }

 private:
  // Each value ends up in its own part of every warp, so that one shuffle serves all N of them.
  // With two buffers, one barrier is enough.
  template <class T, int N, class Combine>
  BATCHLA_INLINE void reduce_over_block(T (&x)[N], Combine combine) {
    constexpr int kPart = kWarp / N;
    static_assert(S.warps <= kPart && 2 * N * S.warps * sizeof(T) <= gpu::kReductionBytes);
    BATCHLA_UNROLL
    for (int half = N / 2; half > 0; half /= 2) {
      BATCHLA_UNROLL
      for (int c = 0; c < half; ++c) {
        swap_if(bool(G::lane() & half * kPart), x[c], x[c + half]);
        x[c] = combine(x[c], G::from_partner(x[c + half], half * kPart));
      }
    }
    T* const partial =
        G::template shared<T>(buffer_ ^= gpu::kReductionBytes / 2) + G::lane() / kPart * S.warps;
    const T own = G::template reduce<kPart>(x[0], combine);
    if (G::lane() % kPart == 0) partial[G::warp()] = own;
    __syncthreads();
    const T all = G::template reduce<S.warps>(partial[G::lane() % S.warps], combine);
    BATCHLA_UNROLL
    for (int c = 0; c < N; ++c) x[c] = N == 1 ? all : G::broadcast(all, c * kPart);
  }

  int buffer_ = 0;
};

template <class T, Spec S>
class Columns {
 public:
  BATCHLA_INLINE Columns(const Call& call, int64 index)
      : rows_(call.operands[kA].rows),
        far_count_(call.operands[kZ].cols),
        far_(call.matrix<T>(kZ, index)) {}

  BATCHLA_INLINE T* operator[](int j) const {
    T* const near = gpu::Group<S>::template shared<T>(gpu::kReductionBytes);
    return j < far_count_ ? &far_(0, j) : near + (j - far_count_) * int(column_stride(S, rows_));
  }

  // Calls `visit(i, j)` on a rectangle, in the order of x's memory, and waits for the block. The
  // columns in scratch memory go last, or a few threads would wait for them in every row.
  template <class Visit>
  BATCHLA_INLINE void each(Strided<T> x, int rows, int cols, Visit visit) const {
    const bool by_column = llabs(x.row_stride) < llabs(x.col_stride);
#pragma unroll 1
    for (int end = cols, first; end > 0; end = first) {
      first = end > far_count_ ? far_count_ : 0;
      const int run = smaller(by_column ? rows : end - first, by_column ? S.threads() : kWarp);
      const unsigned fast = power_of_two_from(run), slow = S.threads() / fast;
      const unsigned p = threadIdx.x % fast, q = threadIdx.x / fast;
#pragma unroll 1
      for (unsigned j = first + (by_column ? q : p); j < end; j += by_column ? slow : fast) {
        each_index(by_column ? p : q, rows, by_column ? fast : slow, [&](int i) { visit(i, j); });
      }
    }
    __syncthreads();
  }

  // Copies x to the first columns, and waits for the block.
  BATCHLA_INLINE void fetch(Strided<T> x, int rows, int cols) const {
    each(x, rows, cols, [&](int i, int j) {
      T& to = (*this)[j][i];
      if (j < far_count_) {
        to = x(i, j);
      } else {
        gpu::start_copy(to, x(i, j));
      }
    });
    gpu::finish_copies<S>();
  }

  // Sets x to `value(i, j)`, or to NaN, and waits for the block.
  template <class Value>
  BATCHLA_INLINE void store(Strided<T> x, int rows, int cols, bool good, Value value) const {
    each(x, rows, cols, [&](int i, int j) { x(i, j) = good ? value(i, j) : not_a_number<T>(); });
  }

 private:
  int rows_, far_count_;
  Strided<T> far_;
};

}  // namespace batchla::block
