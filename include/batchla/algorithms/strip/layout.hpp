// The shared memory and the scratch memory of the tile tier.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// The columns of a panel, which are also the terms of one tensor-core product.
constexpr int kPanelWidth = 8;

// A step's message has a row of the panel, and room for two numbers more.
constexpr int kMessageItems = kPanelWidth + 4;

// Rows and columns are padded with zeros to whole tiles.
BATCHLA_INLINE constexpr int padded(const Spec& s, int extent) {
  return ceil_div(extent, s.cols) * s.cols;
}

// With 16 bytes more than a row has, neither a column's nor a fragment's elements share a bank.
BATCHLA_INLINE constexpr int strip_pitch(const Spec& s) {
  return s.cols + kAlignment / itemsize(s.dtype);
}

// The steps of a product's left factor that a warp has on chip, or on their way there.
constexpr int kStages = 4;

// Each warp has its own `stages`, which other phases borrow. Only QR has a `corner`, of one tile.
// The strip is last, and after it come the family's own values for each row.
struct StripLayout : Layout {
  int reductions = 0, messages = 0, stages = 0, warp_bytes = 0, corner = 0, strip = 0,
      row_bytes = 0;

  BATCHLA_INLINE constexpr explicit StripLayout(const Spec& s) {
    const int item = itemsize(s.dtype), pitch = strip_pitch(s) * item;
    reductions = take(s.warps * sizeof(int));
    messages = take(2 * (s.warps + s.qr()) * kMessageItems * item);
    warp_bytes = kStages * s.cols * kPanelWidth * item;
    stages = take(s.warps * warp_bytes);
    corner = take(s.qr() ? s.cols * pitch : 0);
    strip = bytes;
    row_bytes = pitch + (s.qr() ? item : s.lu() ? 3 * sizeof(int) : 0);
    if (s.family == kEighFamily) row_bytes += 5 * item + 2 * sizeof(int);
  }
};

BATCHLA_INLINE constexpr int strip_bytes(const Spec& s, int m) {
  return StripLayout(s).strip + padded(s, m) * StripLayout(s).row_bytes;
}

// Below the factors, QR keeps three more tiles for each strip.
BATCHLA_INLINE constexpr int factor_rows(const Spec& s, int m) {
  return padded(s, m) + (s.qr() ? 3 * s.cols : 0);
}

}  // namespace batchla::gpu
