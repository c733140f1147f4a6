// The shared memory of the LU family.
#pragma once

#include "batchla/algorithms/factorization/layout.hpp"

namespace batchla::gpu {

struct LuLayout : FactorLayout {
  int order = 0, multipliers = 0, pivot_keys = 0;

  BATCHLA_INLINE constexpr explicit LuLayout(const Spec& s) : FactorLayout(s) {
    if (s.tier != kTeamTier || s.flags & kFactored) return;
    if (s.width) order = take(s.tile_bytes(s.rows, 1, sizeof(int)));
    if (s.warps > 1) multipliers = take(2 * s.rows_per_lane() * kWarp * itemsize(s.dtype));
    if (s.warps > 1) pivot_keys = take(2 * sizeof(int));
  }
};

// The most steps of an LU that kRepairLu can verify.
constexpr int kMaxVerified = 2048;

struct RepairLayout : Layout {
  int candidates, size, product;

  BATCHLA_INLINE constexpr RepairLayout(const Spec& s, bool verifies)
      : candidates(take(s.threads() * sizeof(int))),
        size(take(sizeof(int))),
        product(take(verifies * kMaxVerified * itemsize(s.dtype))) {}
};

constexpr int repair_bytes(const Spec& s, bool verifies) { return RepairLayout(s, verifies).bytes; }

}  // namespace batchla::gpu
