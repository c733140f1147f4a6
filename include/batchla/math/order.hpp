// Orders of a matrix's columns or values.
#pragma once

#include "batchla/core/compiler.hpp"

namespace batchla {

// Where the j-th of n keys stands once they are in falling order. No key may be NaN.
template <class Key>
BATCHLA_INLINE int place_among(int n, int j, Key key) {
  const auto own = key(j);
  int place = 0;
#ifdef __CUDACC__
#pragma unroll 4
#endif
  for (int k = 0; k < n; ++k) place += k < j ? key(k) >= own : key(k) > own;
  return place;
}

// Whether place k in an order of n columns names one of them, and one that no earlier place does.
template <class Order>
BATCHLA_INLINE bool is_new_column(int k, int n, const Order& order) {
  bool is_new = unsigned(order(k)) < unsigned(n);
  for (int j = 0; j < k; ++j) is_new &= order(j) != order(k);
  return is_new;
}

}  // namespace batchla
