// Columns of any length that a block works on, and how its threads share them out.
//
// The last columns, which a factorization visits most, are in shared memory. Those that do not fit
// there are in the scratch operand kZ. A crew shares each column.
#pragma once

#include "../gpu/crews.cuh"
#include "../gpu/tile.cuh"

namespace batchla::block {

using gpu::Crews;
using gpu::kWarp;
using gpu::Spec;

// With the count known first, the loads of several turns are in flight together.
template <class Visit>
BATCHLA_INLINE void each_index(unsigned first, unsigned end, unsigned step, Visit visit) {
  const int count = first < end ? ceil_div(end - first, step) : 0;
#pragma unroll 4
  for (int turn = 0; turn < count; ++turn) visit(first + turn * step);
}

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
