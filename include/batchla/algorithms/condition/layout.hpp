// A kernel with a condition estimate is one of the LU family's with a step more, and has its
// memory.
#pragma once

#include "batchla/algorithms/lu/layout.hpp"

namespace batchla::gpu {

// An inverse is a solve with the identity, since Gauss-Jordan's method would leave no factors.
BATCHLA_INLINE constexpr Spec as_lu(Spec s) {
  s.family = kLuFamily, s.routine = s.routine == kRcond ? kRcond : kLuSolve;
  return s;
}

constexpr int conditioned_bytes(const Spec& s) { return LuLayout(as_lu(s)).bytes; }

}  // namespace batchla::gpu
