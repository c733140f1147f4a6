// How a block's warps go over `Cols` columns of an operand, whatever its strides are.
#pragma once

#include "batchla/algorithms/strip/views.cuh"

namespace batchla::tiled {

// Some of the elements that a lane has in a band of 32 rows. The lanes lie along the shorter
// stride. A lane makes all of a batch's loads before it waits for one.
template <class T, int Cols, bool ByRows>
struct Batch {
  static constexpr int kSize = smaller<int>(Cols, (ByRows ? 128 : 64) / sizeof(T));
  static constexpr int kDown = ByRows ? kWarp / Cols : 0, kAcross = ByRows ? 0 : 1;

  int top, left;

  BATCHLA_INLINE Batch(int band, int first, int lane)
      : top(band + (ByRows ? lane / Cols : lane) + first * kDown),
        left((ByRows ? lane % Cols : 0) + first * kAcross) {}

  // Calls `visit(e, i, j)` for each element.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    BATCHLA_UNROLL
    for (int e = 0; e < kSize; ++e) visit(e, top + e * kDown, left + e * kAcross);
  }

  // Calls `visit(e, x's element)` for those that x has.
  template <class Visit>
  BATCHLA_INLINE void each_in(Strided<T> x, int rows, int cols, Visit visit) const {
    const int room = ByRows ? (left < cols ? rows - top : 0) : (top < rows ? cols - left : 0);
    const int64 stride = ByRows ? kDown * x.row_stride : x.col_stride;
    x = x.from(top, left);
    BATCHLA_UNROLL
    for (int e = 0; e < kSize; ++e, x.data += stride) {
      if (e * (kDown + kAcross) < room) visit(e, x());
    }
  }
};

// Calls `visit(batch)` for a lane's batches, in the bands from `first` to `end` that are `stride`
// apart.
template <class AnyBatch, int Cols, class Visit>
BATCHLA_INLINE void each_batch(int first, int end, int stride, int lane, Visit visit) {
#pragma unroll 1
  for (int band = first; band < end; band += stride) {
#pragma unroll 1
    for (int e = 0; e < Cols; e += AnyBatch::kSize) visit(AnyBatch(band, e, lane));
  }
}

}  // namespace batchla::tiled
