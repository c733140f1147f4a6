// The shared memory of a team's Hermitian eigenproblem.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// The rows that a QR step's recurrence takes at once.
constexpr int kMinorsAtOnce = 4;

// For each warp of a QR iteration: the bands and the rotations, with room to run past their ends.
BATCHLA_INLINE constexpr int band_rows(const Spec& s) { return 2 * (s.cols + kMinorsAtOnce); }

struct EighLayout : Layout {
  int reductions, matrix, tau, pairs, bands;

  BATCHLA_INLINE constexpr explicit EighLayout(const Spec& s)
      : reductions(take(s.warps > 1 ? kReductionBytes : 0)),
        matrix(take(s.tile_bytes(s.cols, s.cols, itemsize(s.dtype)))),
        tau(take(s.tile_bytes(s.cols, 1, itemsize(s.dtype)))),
        pairs(take(s.tile_bytes(s.cols, 1, 2 * itemsize(s.dtype)))),
        bands(take(s.tile_bytes(band_rows(s) * s.warps, 1, 2 * itemsize(real_dtype(s.dtype))))) {}
};

}  // namespace batchla::gpu
