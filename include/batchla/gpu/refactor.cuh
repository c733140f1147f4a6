// A plain LU in global memory, a block to a matrix, for those that a vendor's routine got wrong.
#pragma once

#include "../divisor.hpp"
#include "spec.hpp"

namespace batchla::gpu {

// The first of the largest in column k, from row k down. The block's size is a power of two.
template <class T, int Threads>
BATCHLA_INLINE int block_pivot(Strided<T> a, int rows, int k) {
  __shared__ int best[Threads];
  const auto better = [&](int i, int other) {
    const auto size = magnitude(a(i, k)), other_size = magnitude(a(other, k));
    return other_size > size || (other_size == size && other < i) ? other : i;
  };
  int own = k;
  for (int i = k + threadIdx.x; i < rows; i += Threads) own = better(own, i);
  best[threadIdx.x] = own;
  __syncthreads();
  for (int half = Threads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) best[threadIdx.x] = better(best[threadIdx.x], best[threadIdx.x + half]);
    __syncthreads();
  }
  return best[0];
}

// Visits rows and columns k to n, and waits for the block.
template <int Threads, class Visit>
BATCHLA_INLINE void each_in_corner(int k, int n, Visit visit) {
  for (int j = k + threadIdx.x / kWarp; j < n; j += Threads / kWarp) {
    for (int i = k + threadIdx.x % kWarp; i < n; i += kWarp) visit(i, j);
  }
  __syncthreads();
}

// No choice of the largest complex pivot, by any of the usual sizes, gives a multiplier above the
// root of 2.
template <class T, int Threads>
BATCHLA_INLINE bool pivoted_badly(Strided<T> lu, int n) {
  bool bad = false;
  if constexpr (Traits<T>::kComplex) {
    each_in_corner<Threads>(0, n, [&](int i, int j) {
      bad |= i > j && !((lu(i, j) * conjugate(lu(i, j))).re < RealOf<T>(2.001));
    });
  }
  return __syncthreads_or(bad);
}

// kX and kPivots, counted from 1, hold a vendor's factors of the square kA, and kPrior its info.
// Replaces them where that is not 0, or where the pivots were badly chosen.
template <class T, int Threads>
BATCHLA_INLINE void refactor(const Call& call) {
  const auto source = call.matrix<T>(kA, blockIdx.x), a = call.matrix<T>(kX, blockIdx.x);
  const int n = call.operands[kA].rows;
  const bool pivoting = !(call.flags & kNoPivoting);
  if (call.prior(blockIdx.x) == 0 && !(pivoting && pivoted_badly<T, Threads>(a, n))) return;

  each_in_corner<Threads>(0, n, [&](int i, int j) { a(i, j) = source(i, j); });
  for (int k = 0; k < n; ++k) {
    const int pivot = pivoting ? block_pivot<T, Threads>(a, n, k) : k;
    if (threadIdx.x == 0) call.matrix<int>(kPivots, blockIdx.x)(k) = pivot + 1;
    for (int j = threadIdx.x; j < n && pivot != k; j += Threads)
      swap_if(true, a(k, j), a(pivot, j));
    __syncthreads();
    const Divisor<T> divisor = pivot_divisor(a(k, k));
    for (int i = k + 1 + threadIdx.x; i < n; i += Threads) a(i, k) = divisor.finite(a(i, k));
    __syncthreads();
    each_in_corner<Threads>(
        k + 1, n, [&](int i, int j) { a(i, j) = minus_product(a(i, j), a(i, k), a(k, j)); });
  }
}

}  // namespace batchla::gpu
