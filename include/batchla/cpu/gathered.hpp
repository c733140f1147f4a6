// The matrices of a call that share a CPU vector.
#pragma once

#include "batchla/cpu/transpose.hpp"

namespace batchla::cpu {

// The matrices of one operand that share a vector. Lanes past the batch's end repeat its last.
template <class Real>
class Gathered {
  using Index = Pack<Real>;
  static constexpr int kLanes = Index::kLanes, kLine = 64, kLongestPrefetch = 2048;

 public:
  __attribute__((noinline)) Gathered(const Call& call, int slot, int64 first)
      : row_stride_(call.operands[slot].row_stride), col_stride_(call.operands[slot].col_stride) {
    const int64 step = call.operands[slot].batch_stride[call.ndim - 1];
    const int64 extent = call.extent[call.ndim - 1], inner = call.ndim > 1 ? first % extent : first;
    if (inner + kLanes <= extent) {
      char* const start = call.matrix<char>(slot, first).data;
      for (int lane = 0; lane < kLanes; ++lane) matrices_[lane] = start + lane * step;
      // The processor's own prefetch does not follow the lanes' interleaved reads within a page.
      for (int64 byte = 0; step <= kLongestPrefetch && byte < kLanes * step; byte += kLine) {
        __builtin_prefetch(start + kLanes * step + byte, 0, 2);
      }
      return;
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      matrices_[lane] = call.matrix<char>(slot, smaller(first + lane, call.count - 1)).data;
    }
  }

  template <class Vector>
  BATCHLA_INLINE Vector load(int i = 0, int j = 0) const {
    Vector x;
    move_elements<true>(&x, i, j, 1);
    return x;
  }

  template <class Vector>
  BATCHLA_INLINE void store(Vector x, int i = 0, int j = 0) const {
    move_elements<false>(&x, i, j, 1);
  }

  // These two take the operand's columns from `first_col` on.
  template <class Matrix>
  BATCHLA_INLINE void load_all(Matrix& a, int first_col = 0) const {
    move_all<true>(a.values, a.rows, a.cols, a.cols.stride(), first_col);
  }

  template <class Matrix>
  BATCHLA_INLINE void store_rows(Matrix& a, int rows, int first_col = 0) const {
    move_all<false>(a.values, rows, a.cols, a.cols.stride(), first_col);
  }

  __attribute__((noinline)) void load_indices(Index* to, int count) const {
    each_index(count, [&](int k, int lane, int x) { set_lane(to[k], lane, Real(x)); });
  }

  __attribute__((noinline)) void store_indices(const Index* from, int count) const {
    each_index(count, [&](int k, int lane, int& x) { x = get_lane(from[k], lane); });
  }

 private:
  template <bool Load, class Vector>
  BATCHLA_INLINE void move_elements(Vector* x, int i, int64 j, int count) const {
    move<Load>(matrices_, i * row_stride_ + j * col_stride_, reinterpret_cast<Index*>(x),
               count * sizeof(Vector) / sizeof(Index));
  }

  template <bool Load, class Vector>
  __attribute__((noinline, noclone)) void move_all(Vector* x, int rows, int cols, int stride,
                                                   int first_col) const {
    constexpr int64 kItem = sizeof(Vector) / kLanes;
    const int run = col_stride_ == kItem ? cols : 1;
    if (run == stride && row_stride_ == run * kItem) {
      return move_elements<Load>(x, 0, first_col, rows * cols);
    }
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < cols; j += run) {
        move_elements<Load>(x + i * stride + j, i, first_col + j, run);
      }
    }
  }

  template <class Visit>
  BATCHLA_INLINE void each_index(int count, Visit visit) const {
    for (int k = 0; k < count; ++k) {
      for (int lane = 0; lane < kLanes; ++lane) {
        visit(k, lane, *reinterpret_cast<int*>(matrices_[lane] + k * row_stride_));
      }
    }
  }

  int64 row_stride_, col_stride_;
  char* matrices_[kLanes];
};

// The operands of the lane tier's algorithms.
template <class Real>
struct LaneOperands {
  using Index = Pack<Real>;

  const Call& call;
  int64 first;

  BATCHLA_INLINE Gathered<Real> values(int slot) const { return {call, slot, first}; }
  BATCHLA_INLINE Gathered<Real> reals(int slot) const { return values(slot); }

  BATCHLA_INLINE int live() const { return smaller<int64>(Index::kLanes, call.count - first); }

  __attribute__((noinline)) void report(Index info) const {
    if (any(!is_zero(info))) {
      for (int lane = 0; lane < live(); ++lane) call.report(first + lane, get_lane(info, lane));
    } else if (call.has(kInfo)) {
      values(kInfo).store_indices(&info, 1);
    }
  }

  __attribute__((noinline)) void set_rank(Index rank) const {
    for (int lane = 0; lane < live(); ++lane) call.set_rank(first + lane, get_lane(rank, lane));
  }
};

}  // namespace batchla::cpu
