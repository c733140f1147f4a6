// The shared memory of a team's Hermitian eigenproblem, and of its functions' derivatives.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// The rows that a QR step's recurrence takes at once.
constexpr int kMinorsAtOnce = 4;

// A QR iteration's bands and rotations have room to run past their ends.
BATCHLA_INLINE constexpr int band_rows(const Spec& s) { return s.cols + kMinorsAtOnce; }

// A team has a few *lines*, which all its threads read in pieces of 16 bytes. First they hold two
// vectors of the reduction, and then the rotations of each QR step that some warp has yet to apply.
struct EighLayout : Layout {
  int steps_kept = 0, vector_bytes = 0, step_bytes = 0, team_stride = 0;
  int reductions = 0, matrix = 0, tau = 0, bands = 0, blocks = 0, lines = 0;

  BATCHLA_INLINE constexpr explicit EighLayout(const Spec& s) {
    const int item = itemsize(s.dtype), band = 2 * itemsize(real_dtype(s.dtype));
    steps_kept = s.warps > 1 ? 3 : 1;
    vector_bytes = ceil_div(s.cols * item, kAlignment) * kAlignment;
    step_bytes = ceil_div(band_rows(s) * band, kAlignment) * kAlignment;
    team_stride = larger(2 * vector_bytes, steps_kept * step_bytes) | kAlignment;
    reductions = take(s.warps > 1 ? kReductionBytes : 0);
    matrix = take(s.tile_bytes(s.cols, s.cols, item));
    tau = take(s.tile_bytes(s.cols, 1, item));
    bands = take(s.tile_bytes(band_rows(s) + 2, 1, band));
    blocks = take(s.warps > 1 ? steps_kept * 2 * sizeof(int) : 0);
    lines = take(s.group_matrices() * team_stride);
  }
};

struct WeighLayout : Layout {
  int vectors, direction, result, values, prepared;

  BATCHLA_INLINE constexpr explicit WeighLayout(const Spec& s)
      : vectors(take(s.tile_bytes(s.cols, s.cols, itemsize(s.dtype)))),
        direction(take(s.tile_bytes(s.cols, s.cols, itemsize(s.dtype)))),
        result(take(s.tile_bytes(s.cols, s.cols, itemsize(s.dtype)))),
        values(take(s.tile_bytes(s.cols, 1, itemsize(real_dtype(s.dtype))))),
        prepared(take(s.tile_bytes(s.cols, 1, itemsize(real_dtype(s.dtype))))) {}
};

}  // namespace batchla::gpu
