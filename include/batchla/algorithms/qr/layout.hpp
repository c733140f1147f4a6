// The shared memory of QR in the slender tier, and in the block tier, which has room for reductions
// and then columns.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

struct SlenderLayout : Layout {
  int matrix = 0, rhs = 0, tau = 0, reduction = 0;

  BATCHLA_INLINE constexpr explicit SlenderLayout(const Spec& s) {
    const int item = itemsize(s.dtype);
    matrix = take(s.tile_bytes(s.rows, s.cols, item));
    if (s.width) rhs = take(s.tile_bytes(s.rows, s.width, item));
    tau = take(s.tile_bytes(s.cols, 1, item));
    if (s.warps > 1) reduction = take(kReductionBytes);
  }
};

// The rows of a column that a thread takes at once.
constexpr int kBandDepth = 8;

// Padded, so that a warp reads several columns with no bank conflict.
BATCHLA_INLINE constexpr int64 column_stride(Spec s, int64 rows) {
  const int64 unit = s.splits < kWarp ? s.splits : 1;
  return unit * (ceil_div(rows, unit) | 1);
}

}  // namespace batchla::gpu
