// The matrices of a call that share a CPU vector.
#pragma once

#include "batchla/cpu/transpose.hpp"

namespace batchla::cpu {

// The matrices of one operand that share a vector. Lanes past the batch's end repeat its last.
// `Index` is a real `Pack` or `Twin`.
template <class Index>
class Gathered {
  using Real = typename Traits<Index>::Part;
  static constexpr int kLanes = Index::kLanes, kLine = 64, kLongestPrefetch = 2048;

 public:
  __attribute__((noinline)) Gathered(const Call& call, int slot, int64 first,
                                     bool is_read_whole = true)
      : row_stride_(call.operands[slot].row_stride), col_stride_(call.operands[slot].col_stride) {
    const int64 step = call.operands[slot].batch_stride[call.ndim - 1];
    const int64 extent = call.extent[call.ndim - 1], inner = call.ndim > 1 ? first % extent : first;
    if (inner + kLanes <= extent) {
      char* const start = call.matrix<char>(slot, first).data;
      for (int lane = 0; lane < kLanes; ++lane) matrices_[lane] = start + lane * step;
      // The processor's own prefetch does not follow the lanes' interleaved reads within a page.
      ahead_ = kLanes * step;
      for (int64 byte = 0; is_read_whole && step <= kLongestPrefetch && byte < ahead_;
           byte += kLine) {
        __builtin_prefetch(start + ahead_ + byte, 0, 2);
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

  BATCHLA_INLINE Gathered transposed_if(bool wanted) const {
    Gathered view = *this;
    swap_if(wanted, view.row_stride_, view.col_stride_);
    return view;
  }

  // Loads at least some of the n columns of row i. Whole squares of lanes take the least time.
  template <class Vector>
  BATCHLA_INLINE void load_around(Vector* row, int i, int first, int end, int n) const {
    constexpr int kSide = larger<int>(kLanes * sizeof(Index) / sizeof(Vector) / 2, 1);
    if (col_stride_ == sizeof(Vector) / kLanes) {
      first = first / kSide * kSide, end = smaller(ceil_div(end, kSide) * kSide, n);
    }
    move_all<true>(row + first, 1, end - first, end - first, first, i);
  }

  // Of the next vector's matrices.
  BATCHLA_INLINE void prefetch(int i, int first, int end) const {
    const int64 start = ahead_ + i * row_stride_ + first * col_stride_,
                last = (end - 1 - first) * col_stride_;
    for (int64 byte = 0; byte < last + kLine; byte += kLine) {
      for (char* matrix : matrices_) __builtin_prefetch(matrix + start + smaller(byte, last), 0, 2);
    }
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
                                                   int first_col, int first_row = 0) const {
    constexpr int64 kItem = sizeof(Vector) / kLanes;
    const int run = col_stride_ == kItem ? cols : 1;
    if (run == stride && row_stride_ == run * kItem) {
      return move_elements<Load>(x, first_row, first_col, rows * cols);
    }
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < cols; j += run) {
        move_elements<Load>(x + i * stride + j, first_row + i, first_col + j, run);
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

  int64 row_stride_, col_stride_, ahead_ = 0;
  char* matrices_[kLanes];
};

// These two take the place of lane::load_matrix and lane::store_matrix.
template <class Index, class T, class Rows, class Cols>
BATCHLA_INLINE void load_matrix(const Gathered<Index>& from, lane::Matrix<T, Rows, Cols>& a, int) {
  from.load_all(a);
}

template <class Index, class T, class Rows, class Cols>
BATCHLA_INLINE void store_matrix(const Gathered<Index>& to, lane::Matrix<T, Rows, Cols>& a) {
  to.store_rows(a, a.rows);
}

// The operands of the lane tier's algorithms.
template <class Index>
struct LaneOperands {
  const Call& call;
  int64 first;

  BATCHLA_INLINE Gathered<Index> values(int slot) const { return {call, slot, first}; }
  BATCHLA_INLINE Gathered<Index> reals(int slot) const { return values(slot); }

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
