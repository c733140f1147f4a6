// The shared memory of QR in the block tier: room for reductions, and then columns.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// The rows of a column that a thread takes at once.
constexpr int kBandDepth = 8;

// Padded, so that a warp reads several columns with no bank conflict.
BATCHLA_INLINE constexpr int64 column_stride(Spec s, int64 rows) {
  const int64 unit = s.splits < kWarp ? s.splits : 1;
  return unit * (ceil_div(rows, unit) | 1);
}

}  // namespace batchla::gpu
