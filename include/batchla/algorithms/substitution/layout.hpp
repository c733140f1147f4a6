// The shared memory of the block tier's triangular solves.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// The side of the squares that `ManyRhs` keeps its triangle in.
constexpr int kSquare = 16;

struct ManyRhsLayout {
  int diagonal, rhs, bytes;

  BATCHLA_INLINE constexpr explicit ManyRhsLayout(const Spec& s)
      : diagonal(s.cols * (s.cols + kSquare) / 2 * itemsize(s.dtype)),
        rhs(diagonal + 4 * s.cols * itemsize(s.dtype)),
        bytes(rhs + s.cols * (s.threads() + 1) * itemsize(s.dtype)) {}
};

// The right-hand sides come last, and then the pivots.
struct FewRhsLayout {
  int reductions = 0, corner = kReductionBytes, partial, rhs;

  BATCHLA_INLINE constexpr explicit FewRhsLayout(const Spec& s)
      : partial(corner + kWarp * (kWarp + 1) * itemsize(s.dtype)),
        rhs(partial + s.threads() * s.width * itemsize(s.dtype)) {}
};

BATCHLA_INLINE constexpr int64 few_rhs_bytes(const Spec& s, int64 n) {
  return FewRhsLayout(s).rhs + n * (s.width * itemsize(s.dtype) + sizeof(int));
}

}  // namespace batchla::gpu
