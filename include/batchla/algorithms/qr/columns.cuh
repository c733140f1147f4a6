// Columns of any length that a block works on, and how its threads share them out.
//
// The last columns, which a factorization visits most, are in shared memory. Those that do not fit
// there are in scratch memory. A subgroup shares each column.
#pragma once

#include "batchla/algorithms/qr/layout.hpp"
#include "batchla/simt/access.cuh"
#include "batchla/simt/group.cuh"
#include "batchla/simt/subgroups.cuh"

namespace batchla::block {

using gpu::kWarp;
using gpu::Spec;
using gpu::Subgroups;

// With the count known first, the loads of several rounds are in flight together.
template <class Visit>
BATCHLA_INLINE void each_index(unsigned first, unsigned end, unsigned step, Visit visit) {
  const int count = first < end ? ceil_div(end - first, step) : 0;
#pragma unroll 4
  for (int round = 0; round < count; ++round) visit(first + round * step);
}

template <class T, Spec S>
class Columns {
 public:
  BATCHLA_INLINE Columns(gpu::Group<S> group, const Call& call, int64 index)
      : group_(group),
        rows_(call.operands[kA].rows),
        far_count_(call.operands[kWork].cols),
        far_(call.matrix<T>(kWork, index)) {}

  BATCHLA_INLINE T* operator[](int j) const {
    T* const near = group_.template shared<T>(gpu::kReductionBytes);
    return j < far_count_ ? &far_(0, j) : near + (j - far_count_) * int(column_stride(S, rows_));
  }

  // Calls `visit(i, j)` on a rectangle, in the order of x's memory, and waits for the block.
  template <class Visit>
  BATCHLA_INLINE void each(Strided<T> x, int rows, int cols, Visit visit) const {
    share_out(x, rows, 0, cols, [&](int top, int step, int j) {
      each_index(top, rows, step, [&](int i) { visit(i, j); });
    });
    __syncthreads();
  }

  // As above, in the order of the columns' own memory.
  template <class Visit>
  BATCHLA_INLINE void each(int rows, int cols, Visit visit) const {
    each({nullptr, 0, 1}, rows, cols, visit);
  }

  // Copies x to the first columns, and waits for the block.
  BATCHLA_INLINE void fetch(Strided<T> x, int rows, int cols) const {
    share_out(x, rows, far_count_, cols, [&](int top, int step, int j) {
      each_index(top, rows, step, [&](int i) { gpu::start_copy((*this)[j][i], x(i, j)); });
    });
    relay(x, far_, rows, smaller(far_count_, cols), x);
    group_.finish_copies();
  }

  // Sets x to `value(i, j)`, or to NaN, and waits for the block.
  template <class Value>
  BATCHLA_INLINE void store(Strided<T> x, int rows, int cols, bool good, Value value) const {
    relay(x, x, rows, cols, [&](int i, int j) { return good ? value(i, j) : not_a_number<T>(); });
    __syncthreads();
  }

 private:
  // Calls `visit(first row, step between rows, column)`, so that neighbours are neighbours in x.
  template <class Visit>
  static BATCHLA_INLINE void share_out(Strided<T> x, int rows, int first, int end, Visit visit) {
    const bool by_column = llabs(x.row_stride) < llabs(x.col_stride);
    const int run = smaller(by_column ? rows : end - first, by_column ? S.threads() : kWarp);
    const unsigned fast = power_of_two_from(run), slow = S.threads() / fast;
    const unsigned p = threadIdx.x % fast, q = threadIdx.x / fast;
#pragma unroll 1
    for (int j = first + (by_column ? q : p); j < end; j += by_column ? slow : fast) {
      visit(by_column ? p : q, by_column ? fast : slow, j);
    }
  }

  // Loads come before stores, or a thread would wait for each value from scratch memory in turn.
  template <class Value>
  static BATCHLA_INLINE void relay(Strided<T> order, Strided<T> to, int rows, int cols,
                                   Value value) {
    share_out(order, rows, 0, cols, [&](unsigned top, unsigned step, int j) {
#pragma unroll 1
      for (; top < rows; top += gpu::kBandDepth * step) {
        T values[gpu::kBandDepth];
        BATCHLA_UNROLL
        for (int r = 0; r < gpu::kBandDepth; ++r) {
          values[r] = value(smaller<unsigned>(top + r * step, rows - 1), j);
        }
        BATCHLA_UNROLL
        for (int r = 0; r < gpu::kBandDepth; ++r) {
          if (top + r * step < rows) to(top + r * step, j) = values[r];
        }
      }
    });
  }

  gpu::Group<S> group_;
  int rows_, far_count_;
  Strided<T> far_;
};

}  // namespace batchla::block
