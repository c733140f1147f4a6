// The shared memory of block_product.cuh, whose tiles are `rows` x `cols`.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

constexpr int kProductWarpsDown = 4;

// This and the other paddings put the elements of a fragment in different banks.
constexpr int kTermPadding = 4;

// There are two stages, each with a slab of both factors. The finished tile takes their place.
struct BlockProductLayout : Layout {
  int depth = 0, row_padding = 0, tile_stride = 0, right = 0, stage_bytes = 0;

  BATCHLA_INLINE constexpr explicit BlockProductLayout(const Spec& s) {
    const int item = itemsize(s.dtype);
    depth = 128 / item, row_padding = 32 / item, tile_stride = s.cols + (item == 16 ? 1 : 8);
    const auto take_slab = [&](int extent) {
      return take(larger(extent * (depth + kTermPadding), depth * (extent + row_padding)) * item);
    };
    take_slab(s.rows), right = take_slab(s.cols);
    stage_bytes = bytes;
    bytes = larger(2 * stage_bytes, s.rows * tile_stride * item);
  }
};

}  // namespace batchla::gpu
