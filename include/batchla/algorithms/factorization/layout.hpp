// The shared memory of LU, Cholesky and QR in the lane and team tiers.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

BATCHLA_INLINE constexpr int pivot_count(const Spec& s) {
  return !has_pivots(s.family, s.flags) ? 0 : s.qr() ? s.cols : s.steps();
}

BATCHLA_INLINE constexpr bool inverts_by_elimination(const Spec& s) {
  return s.routine == kLuInvert && s.tier == kTeamTier && !(s.flags & kFactored);
}

BATCHLA_INLINE constexpr bool forms_q_in_place(const Spec& s) {
  return s.routine == kFormQ && !(s.flags & kComplete);
}

struct FactorLayout : Layout {
  int matrix = 0, pivots = 0, tau = 0, rhs = 0;

  BATCHLA_INLINE constexpr explicit FactorLayout(const Spec& s) {
    const int item = itemsize(s.dtype);
    const bool team = s.tier == kTeamTier, factors = !(s.flags & kFactored);
    matrix = take(s.tile_bytes(s.rows, s.cols, item, reads_triangle(s.flags)));
    if (team || !factors || s.task == kFactor) {
      if (pivot_count(s)) pivots = take(s.tile_bytes(pivot_count(s), 1, sizeof(int)));
      if (s.qr()) tau = take(s.tile_bytes(s.steps(), 1, item));
    }
    // A result that is made from registers takes the matrix's place.
    const bool in_place = forms_q_in_place(s) || (s.routine == kLuInvert && (!team || factors));
    if (s.width && !in_place) rhs = take(s.tile_bytes(s.rows, s.width, item));
  }
};

}  // namespace batchla::gpu
