// X = inv(L) X for a lower triangle of at most `S.cols` rows, with any number of right-hand sides.
//
// The triangle is in shared memory, and each thread substitutes for one right-hand side. With
// kTauDiagonal, the reciprocals of kTau stand for the diagonal.
#pragma once

#include "batchla/algorithms/substitution/layout.hpp"
#include "batchla/math/divisor.hpp"
#include "batchla/simt/access.cuh"
#include "batchla/simt/group.cuh"

namespace batchla::block {

// Overwrites kX. kA is read as the call's flags and its own layout flags say.
template <class T, gpu::Spec S>
class ManyRhs {
  static constexpr int kOrder = S.cols, kThreads = S.threads(), kBand = gpu::kSquare;
  static constexpr gpu::ManyRhsLayout kLayout{S};
  static_assert(kThreads % kOrder == 0);

  // What turns a row's sum into its solution.
  struct Factor {
    T tau;
    BATCHLA_INLINE T operator()(T sum) const { return sum * tau; }
  };

 public:
  BATCHLA_INLINE ManyRhs(gpu::Group<S> group, const Call& call) : group_(group), call_(call) {}

  BATCHLA_INLINE void run() const {
    const int cols = call_.operands[kX].cols;
#pragma unroll 1
    for (int64 first = blockIdx.y * kThreads; first < cols; first += gridDim.y * kThreads) {
      pair_up(first, [](T& near, T& far) { gpu::start_copy(near, far); });
      if (first == blockIdx.y * kThreads) load_triangle();
      group_.finish_copies();
#pragma unroll 1
      for (int top = 0; top < order_ && first + threadIdx.x < cols; top += kBand) solve_band(top);
      __syncthreads();
      // A thread has the same places of the tile in the next round, so it need not wait after this.
      pair_up(first, [](T& near, T& far) { far = near; });
    }
  }

 private:
  BATCHLA_INLINE T& rhs(int i, int j) const {
    return group_.template shared<T>(kLayout.rhs)[i * (kThreads + 1) + j];
  }

  // The triangle is kept in squares, each of them by rows.
  BATCHLA_INLINE T* square(int top, int left) const {
    const int index = top / kBand * (top / kBand + 1) / 2 + left / kBand;
    return group_.template shared<T>(0) + index * kBand * kBand;
  }

  BATCHLA_INLINE auto& diagonal(int i) const {
    if constexpr (S.flags & kTauDiagonal) {
      return group_.template shared<Factor>(kLayout.diagonal)[i];
    } else {
      return group_.template shared<Divisor<T>>(kLayout.diagonal)[i];
    }
  }

  BATCHLA_INLINE T read(int slot, Strided<T> x, int i, int j) const {
    return conjugate_if(call_.operands[slot].layout_flags, x(i, j));
  }

  // Rows past the last repeat it. What they compute is never stored.
  BATCHLA_INLINE void load_triangle() const {
    const Strided<T> a = call_.matrix<T>(kA, blockIdx.x);
    const auto entry = [&](int i, int j) {
      return read(kA, a, smaller(i, order_ - 1), smaller(j, smaller(i, order_ - 1)));
    };
    BATCHLA_UNROLL
    for (int top = 0; top < kOrder; top += kBand) {
      BATCHLA_UNROLL
      for (int left = 0; left <= top; left += kBand) {
        BATCHLA_UNROLL
        for (int start = 0; start < kBand * kBand; start += kThreads) {
          const unsigned e = start + threadIdx.x;
          square(top, left)[e] = entry(top + e / kBand, left + e % kBand);
        }
      }
    }
    const int i = threadIdx.x;
    if (i >= order_) return;
    if constexpr (S.flags & kTauDiagonal) {
      diagonal(i).tau = read(kTau, call_.matrix<T>(kTau, blockIdx.x), i, 0);
    } else {
      diagonal(i) = pivot_divisor(call_.flags & kUnitDiagonal ? T(1) : entry(i, i));
    }
  }

  // Calls `copy(element here, element of kX)`, in the order of the latter's memory.
  template <class Copy>
  BATCHLA_INLINE void pair_up(int64 first, Copy copy) const {
    const Strided<T> x = call_.matrix<T>(kX, blockIdx.x);
    const bool by_column = llabs(x.row_stride) < llabs(x.col_stride);
    const int cols = smaller<int64>(call_.operands[kX].cols - first, kThreads);
    const int i = by_column ? threadIdx.x % kOrder : 0;
    const int j = by_column ? threadIdx.x / kOrder : threadIdx.x;
    const int down = !by_column, across = by_column ? kThreads / kOrder : 0;
    const int rounds = by_column ? ceil_div(cols - j, kThreads / kOrder) : order_;
    if (i >= order_ || j >= cols) return;
    T* near = &rhs(i, j);
    char* far = reinterpret_cast<char*>(&x(i, first + j));
#pragma unroll 8
    for (int round = 0; round < rounds; ++round) {
      copy(*near, *reinterpret_cast<T*>(far));
      near += down * (kThreads + 1) + across;
      far += down * x.row_stride + across * x.col_stride;
    }
  }

  BATCHLA_INLINE void solve_band(int top) const {
    T sums[kBand];
    BATCHLA_UNROLL
    for (int r = 0; r < kBand; ++r) sums[r] = rhs(top + r, threadIdx.x);
#pragma unroll 1
    for (int left = 0; left < top; left += kBand) {
      const T* const entries = square(top, left);
      BATCHLA_UNROLL
      for (int c = 0; c < kBand; ++c) {
        const T known = rhs(left + c, threadIdx.x);
        BATCHLA_UNROLL
        for (int r = 0; r < kBand; ++r) {
          sums[r] = minus_product(sums[r], entries[r * kBand + c], known);
        }
      }
    }
    const T* const entries = square(top, top);
    BATCHLA_UNROLL
    for (int r = 0; r < kBand; ++r) {
      BATCHLA_UNROLL
      for (int c = 0; c < r; ++c) sums[r] = minus_product(sums[r], entries[r * kBand + c], sums[c]);
      sums[r] = diagonal(top + r)(sums[r]);
    }
    BATCHLA_UNROLL
    for (int r = 0; r < kBand; ++r) rhs(top + r, threadIdx.x) = sums[r];
  }

  const gpu::Group<S> group_;
  const Call& call_;
  const int order_ = call_.operands[kA].rows;
};

}  // namespace batchla::block
