// What the factorizations with one matrix in each lane share. Lanes differ by selects, never by
// branches, so the same source runs in GPU threads and in CPU vectors.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/math/matrix.hpp"

namespace batchla::lane {

template <class Index>
BATCHLA_INLINE auto is_within(Index i, int extent) {
  return i > Index(-1) && Index(extent) > i;
}

template <class T, class Rows, class Cols>
class Factors {
 public:
  static constexpr int kMaxSteps = smaller(Rows::kMax, Cols::kMax);

  Matrix<T, Rows, Cols> a;

  BATCHLA_INLINE explicit Factors(Rows rows = {}, Cols cols = {}) : a(rows, cols) {}

  BATCHLA_INLINE int steps() const { return smaller<int>(a.rows, a.cols); }

 protected:
  using Index = IndexOf<T>;

  // Takes `a` as factors, and returns info. `prior` is their own info, if known. A user may
  // have put that together with them, so even a 0 does not vouch for the diagonal.
  BATCHLA_INLINE Index adopt_diagonal(bool known, Index prior) {
    BATCHLA_UNROLL
    for (int k = 0; k < steps(); ++k) diagonal_[k] = pivot_divisor(a(k, k));
    if (!known) prior = select(all_finite(a), Index(0), Index(kNotFinite));
    return select(is_zero(prior), first_zero_pivot(), prior);
  }

  BATCHLA_INLINE Index first_zero_pivot() const {
    Index info = 0;
    BATCHLA_UNROLL
    for (int k = steps() - 1; k >= 0; --k) info = select(is_zero(a(k, k)), Index(k + 1), info);
    return info;
  }

  Divisor<T> diagonal_[kMaxSteps];
};

}  // namespace batchla::lane
