// What a kernel is compiled for. The host reads this file too, and each family's layout of shared
// memory, so the launch and the kernel cannot disagree.
#pragma once

#include "batchla/core/call.hpp"

namespace batchla::gpu {

constexpr int kWarp = 32;

// Of the widest element.
constexpr int kAlignment = 16;

// The shared memory that a reduction across warps takes.
constexpr int kReductionBytes = 512;

// How many threads work on one matrix.
enum Tier {
  kNoTier,       // There is no such kernel.
  kLaneTier,     // One, which holds the matrix in its registers.
  kTeamTier,     // Part of a warp, or several warps, with the matrix in their registers.
  kBlockTier,    // One block or several, which learn the matrix's size at run time.
  kPassTier,     // Any number, in a plain loop over the elements.
  kTileTier,     // One block, which learns the size at run time and has a strip of columns on chip.
  kSlenderTier,  // A team, each of whose threads has whole rows in its registers.
  kTreeTier      // One for each few rows of a long band, and then for each few of their results.
};

// A *team* of `lanes` x `warps` threads works on one matrix. A *group* is the threads that load
// and store together: a warp of several teams, or one team of several warps.
struct Spec {
  int tier;
  int routine, family, task;  // As in the routine table. In the pass tier, `routine` is the pass.
  int dtype, flags;
  int rows, cols;  // Exact, but in the block tier. In the tile tier, the most that a strip has.
  int width;       // Right-hand sides that are on chip at once, or the columns of U or of a window.
  int lanes, warps;
  int rolled;  // Columns of a warp that share one copy of an elimination step's code.
  int splits;  // The threads that share a column. For LU, all lanes do.
  int groups;  // In a block.
  int blocks;  // In the tile tier, how many an SM has registers for.

  BATCHLA_INLINE constexpr int steps() const { return smaller(rows, cols); }
  BATCHLA_INLINE constexpr bool lu() const { return family == kLuFamily; }
  BATCHLA_INLINE constexpr bool qr() const { return family == kQrFamily; }
  BATCHLA_INLINE constexpr int group_threads() const { return kWarp * warps; }
  BATCHLA_INLINE constexpr int group_matrices() const { return kWarp / lanes; }
  BATCHLA_INLINE constexpr int threads() const { return groups * group_threads(); }
  BATCHLA_INLINE constexpr int rows_per_lane() const { return ceil_div(rows, lanes); }

  // Both strides of a tile are padded so that a warp reads a column with no bank conflict.
  BATCHLA_INLINE constexpr int row_stride(int tile_cols) const {
    return tier == kLaneTier ? tile_cols : tile_cols | 1;
  }
  BATCHLA_INLINE constexpr int matrix_stride(int tile_rows, int tile_cols,
                                             bool triangle = false) const {
    const int size = triangle ? tile_rows * (tile_rows + 1) / 2 : tile_rows * row_stride(tile_cols);
    return lanes * (ceil_div(size, lanes) | 1);
  }

  // Of a tile with one matrix for each of a group's teams.
  BATCHLA_INLINE constexpr int tile_bytes(int tile_rows, int tile_cols, int item,
                                          bool triangle = false) const {
    return group_matrices() * matrix_stride(tile_rows, tile_cols, triangle) * item;
  }
};

// The base of an algorithm's byte offsets into the shared memory that it is handed.
struct Layout {
  int bytes = 0;

  BATCHLA_INLINE constexpr int take(int size) {
    const int start = bytes;
    bytes += ceil_div(size, kAlignment) * kAlignment;
    return start;
  }
};

template <class AnyLayout>
constexpr int bytes_of(const Spec& s) {
  return AnyLayout(s).bytes;
}

constexpr int kMaxCooperating = 256;

// What a barrier between blocks needs. Their channels follow. Every byte starts with all bits set.
struct alignas(128) BarrierState {
  double values[2][kMaxCooperating];
  int last_arrival;
};

}  // namespace batchla::gpu
