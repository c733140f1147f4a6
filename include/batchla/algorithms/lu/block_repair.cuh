// A plain LU in global memory, a block to a matrix, for those that a vendor's routine got wrong.
#pragma once

#include "batchla/algorithms/lu/layout.hpp"
#include "batchla/math/divisor.hpp"
#include "batchla/simt/group.cuh"

namespace batchla::gpu {

// The first of the largest in column k, from row k down. The block's size is a power of two.
template <class T, int Threads>
BATCHLA_INLINE int block_pivot(Strided<T> a, int rows, int k, int* best) {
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

// Visits the elements from row and column k on, and waits for the block.
template <int Threads, class Visit>
BATCHLA_INLINE void each_in_corner(int k, int m, int n, Visit visit) {
  for (int j = k + threadIdx.x / kWarp; j < n; j += Threads / kWarp) {
    for (int i = k + threadIdx.x % kWarp; i < m; i += kWarp) visit(i, j);
  }
  __syncthreads();
}

// No choice of the largest pivot, by any of the usual sizes, gives a multiplier above the root
// of 2.
template <class T, int Threads>
BATCHLA_INLINE bool pivoted_badly(Strided<T> lu, int m, int n) {
  bool bad = false;
  each_in_corner<Threads>(0, m, n, [&](int i, int j) {
    bad |= i > j && !(plus_square(RealOf<T>(0), lu(i, j)) < RealOf<T>(2.001));
  });
  return __syncthreads_or(bad);
}

// Whether P A and L U give different products with a vector, or a pivot is above its own row. A
// needless repair only costs time.
template <class T, int Threads>
BATCHLA_INLINE bool disagree(Strided<T> a, Strided<T> lu, Strided<int> pivots, int m, int n,
                             int& size, T* y) {
  using Real = RealOf<T>;
  const int steps = smaller(m, n);
  const auto weight = [&](int j) { return 1 + Real(j) / n; };
  if (threadIdx.x == 0) size = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < steps; i += Threads) {
    Real sum = 0;
    y[i] = T(0);
    for (int j = i; j < n; ++j) y[i] = y[i] + lu(i, j) * weight(j), sum += magnitude(lu(i, j));
    atomicMax(&size, int(leading_bits(sum)));
  }
  __syncthreads();
  const Real tolerance = 30 * kRoundoff<T> * sqrt(Real(n)) * from_leading_bits<Real>(size);
  bool bad = false;
  for (int i = threadIdx.x; i < m; i += Threads) {
    bad |= i < steps && pivots(i) <= i;
    int row = i;
    for (int k = steps - 1; k >= 0; --k) row = after_exchange(row, k, pivots(k) - 1);
    T given = T(0), made = i < steps ? y[i] : T(0);
    for (int j = 0; j < n; ++j) given = given + a(row, j) * weight(j);
    for (int j = 0; j < smaller(i, steps); ++j) made = minus_product(made, -lu(i, j), y[j]);
    bad |= is_zero(given - given) && !(magnitude(given - made) <= tolerance);
  }
  return __syncthreads_or(bad);
}

// kX and kPivots, counted from 1, hold a vendor's factors of kA, and replaces them where a pivot is
// subnormal. Given the vendor's info in kPrior, it also does where that is not 0 or the pivots were
// badly chosen, and with `verify` wherever they are wrong.
template <class T, Spec S>
BATCHLA_INLINE void repair_lu(Group<S> group, const Call& call, bool verify) {
  constexpr int kThreads = S.threads();
  constexpr RepairLayout kLayout{S, true};
  int* const candidates = group.template shared<int>(kLayout.candidates);
  const auto source = call.matrix<T>(kA, blockIdx.x), a = call.matrix<T>(kX, blockIdx.x);
  const auto pivots = call.matrix<int>(kPivots, blockIdx.x);
  const int m = call.operands[kA].rows, n = call.operands[kA].cols;
  const bool pivoting = !(call.flags & kNoPivoting);
  bool wrong = call.prior(blockIdx.x) != 0;
  for (int k = threadIdx.x; k < smaller(m, n); k += kThreads) {
    wrong |= largest_part(a(k, k)) < kLeastNormal<T> && !is_zero(a(k, k));
  }
  wrong = __syncthreads_or(wrong);
  if (pivoting && !wrong && call.has(kPrior) && (Traits<T>::kComplex || verify)) {
    wrong = pivoted_badly<T, kThreads>(a, m, n);
  }
  if (pivoting && !wrong && verify) {
    wrong =
        disagree<T, kThreads>(source, a, pivots, m, n, *group.template shared<int>(kLayout.size),
                              group.template shared<T>(kLayout.product));
  }
  if (!wrong) return;

  each_in_corner<kThreads>(0, m, n, [&](int i, int j) { a(i, j) = source(i, j); });
  for (int k = 0; k < smaller(m, n); ++k) {
    const int pivot = pivoting ? block_pivot<T, kThreads>(a, m, k, candidates) : k;
    if (threadIdx.x == 0) pivots(k) = pivot + 1;
    for (int j = threadIdx.x; j < n && pivot != k; j += kThreads)
      swap_if(true, a(k, j), a(pivot, j));
    __syncthreads();
    const Divisor<T> divisor = pivot_divisor(a(k, k));
    for (int i = k + 1 + threadIdx.x; i < m; i += kThreads) a(i, k) = divisor.finite(a(i, k));
    __syncthreads();
    each_in_corner<kThreads>(
        k + 1, m, n, [&](int i, int j) { a(i, j) = minus_product(a(i, j), a(i, k), a(k, j)); });
  }
}

}  // namespace batchla::gpu
