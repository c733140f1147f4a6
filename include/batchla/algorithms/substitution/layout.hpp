// Byte offsets into the shared memory of the block tier's kernels. The host reads this file too.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// The side of the squares that `ManySides` keeps its triangle in.
constexpr int kSquare = 16;

struct ManySidesLayout {
  int diagonal, sides, bytes;

  BATCHLA_INLINE constexpr explicit ManySidesLayout(const Spec& s)
      : diagonal(s.cols * (s.cols + kSquare) / 2 * itemsize(s.dtype)),
        sides(diagonal + 4 * s.cols * itemsize(s.dtype)),
        bytes(sides + s.cols * (s.threads() + 1) * itemsize(s.dtype)) {}
};

// The right-hand sides come last, and then the pivots.
struct FewSidesLayout {
  int corner = kReductionBytes, partial, sides;

  BATCHLA_INLINE constexpr explicit FewSidesLayout(const Spec& s)
      : partial(corner + kWarp * (kWarp + 1) * itemsize(s.dtype)),
        sides(partial + s.threads() * s.width * itemsize(s.dtype)) {}
};

struct JacobiLayout {
  int visitors = kReductionBytes, lengths, bytes;

  BATCHLA_INLINE constexpr explicit JacobiLayout(const Spec& s)
      : lengths(visitors + s.threads() * s.carried_bytes()),
        bytes(lengths + 2 * s.cols * itemsize(real_dtype(s.dtype))) {}
};

BATCHLA_INLINE constexpr int many_sides_bytes(const Spec& s) { return ManySidesLayout(s).bytes; }
BATCHLA_INLINE constexpr int carried_bytes(const Spec& s) { return s.carried_bytes(); }
BATCHLA_INLINE constexpr int jacobi_bytes(const Spec& s) { return JacobiLayout(s).bytes; }
BATCHLA_INLINE constexpr int64 few_sides_bytes(const Spec& s, int64 n) {
  return FewSidesLayout(s).sides + n * (s.width * itemsize(s.dtype) + sizeof(int));
}

}  // namespace batchla::gpu
