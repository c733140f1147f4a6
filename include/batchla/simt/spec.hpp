// What a kernel is compiled for, and the shared memory that follows from it. The host reads this
// file too, so the launch and the kernel cannot disagree.
#pragma once

#include "batchla/core/call.hpp"

namespace batchla::gpu {

constexpr int kWarp = 32;

// Of the widest element.
constexpr int kAlignment = 16;

// For the block tier: the shared memory before the columns, and the rows of one that a thread takes
// at once.
constexpr int kReductionBytes = 512, kBandDepth = 8;

// The rows that a QR step's recurrence takes at once.
constexpr int kMinorsAtOnce = 4;

// A *team* of `lanes` x `warps` threads works on one matrix. A *group* is the threads that load
// and store together: a warp of several teams, or one team of several warps.
struct Spec {
  int dtype, routine, flags;  // A pass has a kernel of its own, and is its routine.
  int rows, cols;             // None means the block tier, which learns them at run time.
  int width;                  // Right-hand sides that are on chip at once, or the columns of U.
  int lanes, warps;           // One lane means the lane tier, and none means the passes.
  int rolled;                 // Columns of a warp that share one copy of a step's code.
  int splits;                 // The threads that share a column. For LU, all lanes do.
  int groups;                 // In a block.

  BATCHLA_INLINE constexpr int steps() const { return smaller(rows, cols); }
  BATCHLA_INLINE constexpr bool lu() const { return is_lu(flags); }
  BATCHLA_INLINE constexpr bool qr() const { return flags & kHouseholder; }
  BATCHLA_INLINE constexpr int pivots() const {
    return !has_pivots(flags) ? 0 : qr() ? cols : steps();
  }
  BATCHLA_INLINE constexpr int group_threads() const { return kWarp * warps; }
  BATCHLA_INLINE constexpr int group_matrices() const { return kWarp / lanes; }
  BATCHLA_INLINE constexpr int threads() const { return groups * group_threads(); }
  BATCHLA_INLINE constexpr int rows_per_lane() const { return ceil_div(rows, lanes); }
  BATCHLA_INLINE constexpr bool inverts_by_elimination() const {
    return routine == kInv && lanes > 1 && !(flags & kFactored);
  }
  BATCHLA_INLINE constexpr bool forms_q_in_place() const {
    return routine == kFormQ && !(flags & kComplete);
  }

  // A thread's elements of one vector in a team's Jacobi iteration, which move in aligned pieces.
  BATCHLA_INLINE constexpr int carried_bytes() const {
    const int elements = ceil_div(cols, splits) + ceil_div(width, splits);
    return ceil_div(elements * itemsize(dtype), kAlignment) * kAlignment;
  }

  // For each warp of a QR iteration: the bands and the rotations, with room to run past their ends.
  BATCHLA_INLINE constexpr int band_rows() const { return 2 * (cols + kMinorsAtOnce); }

  // Both strides of a tile are padded so that a warp reads a column with no bank conflict.
  BATCHLA_INLINE constexpr int row_stride(int tile_cols) const {
    return lanes == 1 ? tile_cols : tile_cols | 1;
  }
  BATCHLA_INLINE constexpr int matrix_stride(int tile_rows, int tile_cols,
                                             bool triangle = false) const {
    const int size = triangle ? tile_rows * (tile_rows + 1) / 2 : tile_rows * row_stride(tile_cols);
    return lanes * (ceil_div(size, lanes) | 1);
  }
};

constexpr int kMaxCooperating = 256;

// What a gang's barrier needs. Its channels follow. Every byte starts with all its bits set.
struct alignas(128) BarrierState {
  double values[2][kMaxCooperating];
  int last_arrival;
};

// Of the block tier's columns in shared memory, so that a warp reads several with no bank conflict.
BATCHLA_INLINE constexpr int64 column_stride(Spec s, int64 rows) {
  const int64 unit = s.splits < kWarp ? s.splits : 1;
  return unit * (ceil_div(rows, unit) | 1);
}

// Byte offsets into one group's shared memory.
struct Layout {
  int matrix = 0, pivots = 0, tau = 0, rhs = 0, order = 0, multipliers = 0, pivot_keys = 0;
  int second = 0, values = 0, bytes = 0;

  BATCHLA_INLINE constexpr explicit Layout(const Spec& s) {
    is_spectral(s.flags) ? place_for_iteration(s) : place_for_factors(s);
  }

 private:
  BATCHLA_INLINE constexpr void place_for_iteration(const Spec& s) {
    const int n = s.cols, item = itemsize(s.dtype), real = itemsize(real_dtype(s.dtype));
    const auto size = [&](int rows, int cols) {
      return s.group_matrices() * s.matrix_stride(rows, cols);
    };
    if (s.warps > 1) take(kReductionBytes);
    if (s.lanes == 1) {
      matrix = take(size(s.rows, n) * item);
      if (s.flags & kComplete) rhs = take(size(s.rows, s.width) * item);
      if ((s.routine == kSvd && s.width) || is_gradient(s.routine))
        second = take(size(n, n) * item);
    } else if (s.routine == kEigh) {
      matrix = take(size(n, n) * item);
      tau = take(size(n, 1) * item);
      second = take(size(n, 1) * 2 * item);
      values = take(size(s.band_rows() * s.warps, 1) * 2 * real);
    } else {
      matrix = take(larger(size(n, n) * item, s.group_threads() * s.carried_bytes()));
      values = take(size(n + 1, 1) * real);
      if (s.width) rhs = take(size(n, s.width) * item), second = take(size(n, s.width) * item);
    }
  }

  BATCHLA_INLINE constexpr void place_for_factors(const Spec& s) {
    const int item = itemsize(s.dtype), matrices = s.group_matrices();
    const bool team = s.lanes > 1, factors = !(s.flags & kFactored);
    matrix = take(matrices * s.matrix_stride(s.rows, s.cols, reads_triangle(s.flags)) * item);
    if (team || !factors || s.routine == kFactor) {
      if (s.pivots()) pivots = take(matrices * s.matrix_stride(s.pivots(), 1) * sizeof(int));
      if (s.qr()) tau = take(matrices * s.matrix_stride(s.steps(), 1) * item);
    }
    // A result that is made from registers takes the matrix's place.
    const bool in_place =
        s.forms_q_in_place() || (s.routine == kInv && s.lu() && (!team || factors));
    if (s.width && !in_place) rhs = take(matrices * s.matrix_stride(s.rows, s.width) * item);
    if (team && factors && s.lu()) {
      if (s.width) order = take(matrices * s.matrix_stride(s.rows, 1) * sizeof(int));
      if (s.warps > 1) multipliers = take(2 * s.rows_per_lane() * kWarp * item);
      if (s.warps > 1) pivot_keys = take(2 * sizeof(int));
    }
  }

  BATCHLA_INLINE constexpr int take(int size) {
    const int start = bytes;
    bytes += ceil_div(size, kAlignment) * kAlignment;
    return start;
  }
};

BATCHLA_INLINE constexpr int group_bytes(const Spec& spec) { return Layout(spec).bytes; }

}  // namespace batchla::gpu
