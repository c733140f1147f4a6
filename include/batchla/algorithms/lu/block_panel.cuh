// P A = L U for a few columns of any height, with a block to a panel.
//
// The panel lies by columns in shared memory, or in kWork if that is given. Each thread keeps to
// the same rows, and finds its candidate for the next pivot as it updates them.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/simt/subgroups.cuh"

namespace batchla::block {

// Its pivots count from 0.
template <class T, gpu::Spec S>
BATCHLA_INLINE void factor_panel(gpu::Group<S> group, const Call& call) {
  using Real = RealOf<T>;
  constexpr int kThreads = S.threads();
  const int m = call.operands[kA].rows, n = call.operands[kA].cols, own = group.thread();
  const Strided<T> given = call.matrix<T>(kA, blockIdx.x);
  T* const values = call.has(kWork) ? &call.matrix<T>(kWork, blockIdx.x)()
                                    : group.template shared<T>(gpu::kReductionBytes);
  const auto a = [&](int i, int j) -> T& { return values[int64(j) * m + i]; };
  const auto each_element = [&](auto visit) {
    const int j = own % S.cols;
#pragma unroll 4
    for (int i = own / S.cols; i < m && j < n; i += kThreads / S.cols) visit(a(i, j), given(i, j));
  };
  each_element([](T& held, T x) { held = x; });
  group.sync();

  gpu::Subgroups<S> team(group, 0);
  Real most = -1;
  int best = 0;
  const auto offer = [&](int i, T x) {
    if (magnitude(x) > most) most = magnitude(x), best = i;
  };
  for (int i = own; i < m; i += kThreads) offer(i, a(i, 0));
#pragma unroll 1
  for (int k = 0; k < smaller(m, n); ++k) {
    const bool wins = most == team.largest(most) && most >= 0;
    const int found = -team.largest(wins ? -best : -m);
    const int pivot = call.flags & kNoPivoting || found == m ? k : found;
    if (own == 0) call.matrix<int>(kPivots, blockIdx.x)(k) = pivot;
    if (own < n) swap_if(true, a(k, own), a(pivot, own));
    group.sync();

    T top[S.cols];
    const auto each_later = [&](auto visit) {
      BATCHLA_UNROLL
      for (int j = 1; j < S.cols; ++j) {
        if (k + j < n) visit(j);
      }
    };
    each_later([&](int j) { top[j] = a(k, k + j); });
    const Divisor<T> divisor = pivot_divisor(a(k, k));
    most = -1;
#pragma unroll 1
    for (int i = own > k ? own : own + kThreads; i < m; i += kThreads) {
      T row[S.cols];
      each_later([&](int j) { row[j] = a(i, k + j); });
      const T multiplier = a(i, k) = divisor.finite(a(i, k));
      each_later([&](int j) { a(i, k + j) = row[j] = minus_product(row[j], multiplier, top[j]); });
      if (k + 1 < n) offer(i, row[1]);
    }
  }
  group.sync();
  each_element([](T held, T& x) { x = held; });
}

}  // namespace batchla::block
