// Sums whose rounding errors grow with the root of their length, even where all terms are alike.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla {

// Cuts the indices into runs, and calls `visit(first, end)` on each. The caller sums each run from
// zero, and then adds it to the total.
template <class Visit>
BATCHLA_INLINE void each_run(int first, int end, Visit visit) {
  constexpr int kShortest = 64;
  const int length = end - first <= kShortest * kShortest ? kShortest : int(sqrtf(end - first));
  BATCHLA_KEEP_ROLLED
  for (int next; first < end; first = next) {
    next = first + smaller(length, end - first);
    visit(first, next);
  }
}

// Of `entry(i)`, from `first` to before `end`.
template <class Real, class Entry>
BATCHLA_INLINE Real sum_of_squares(int first, int end, Entry entry) {
  Real total = 0;
  each_run(first, end, [&](int start, int stop) {
    Real sum = 0;
    for (int i = start; i < stop; ++i) sum = plus_square(sum, entry(i));
    total = total + sum;
  });
  return total;
}

}  // namespace batchla
