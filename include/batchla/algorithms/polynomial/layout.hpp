// The memory of the algebras in this folder.
#pragma once

#include "batchla/algorithms/polynomial/algebra.hpp"
#include "batchla/simt/block_product_layout.hpp"

namespace batchla::gpu {

// The threads that share a product form a square of `side` x `side`. Each has `own` rows and as
// many columns, `side` apart, and reads them from shared memory in *pieces* of up to 16 bytes.
struct Blocking {
  int side = 1, own = 0, piece = 0, pieces = 0, stride = 0;

  BATCHLA_INLINE constexpr explicit Blocking(const Spec& s) {
    while (side * side < s.lanes * s.warps) side *= 2;
    own = ceil_div(s.cols, side);
    piece = smaller<int>(kAlignment / itemsize(s.dtype), power_of_two_from(own));
    pieces = ceil_div(own, piece);
    stride = (side * pieces | 1) * piece;
  }

  BATCHLA_INLINE constexpr int extent() const { return side * own; }
};

// In elements, a team has its factors and then its lines. Teams start in different banks.
struct TeamAlgebraLayout : Layout {
  int factor = 0, team_stride = 0, reductions = 0, teams = 0;

  BATCHLA_INLINE constexpr explicit TeamAlgebraLayout(const Spec& s) {
    const Blocking b(s);
    factor = b.extent() * b.stride;
    const int used = 2 * parts_of(s.routine) * factor + polynomial::kLines * b.extent();
    team_stride = (ceil_div(used, b.side * b.piece) | 1) * b.side * b.piece;
    reductions = take(s.warps > 1 ? kReductionBytes : 0);
    teams = take(s.group_matrices() * team_stride * itemsize(s.dtype));
  }
};

struct BlockAlgebraLayout : Layout {
  int reductions, product;

  BATCHLA_INLINE constexpr explicit BlockAlgebraLayout(const Spec& s)
      : reductions(take(kReductionBytes)), product(take(BlockProductLayout(s).bytes)) {}
};

}  // namespace batchla::gpu
