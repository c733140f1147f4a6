// The determinant of P A = L U, from U's diagonal and the exchanges.
#pragma once

#include "batchla/math/determinant.hpp"
#include "batchla/simt/group.cuh"

namespace batchla::gpu {

// The product of one value from each of a team's lanes in a warp.
template <class T, Spec S>
BATCHLA_INLINE Determinant<T> product_over_lanes(Group<S> group, Determinant<T> det) {
  BATCHLA_UNROLL
  for (int d = S.lanes / 2; d > 0; d /= 2) {
    const int other = group.lane() ^ d;
    det.multiply({group.broadcast(det.significand, other), group.broadcast(det.exponent, other)});
  }
  return det;
}

}  // namespace batchla::gpu
