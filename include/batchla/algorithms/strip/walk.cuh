// How a block's warps go over `Cols` columns of an operand, whatever its strides are.
#pragma once

#include "batchla/algorithms/strip/views.cuh"

namespace batchla::tiled {

// An operand that has only the rows from `top` to before `rows`, and likewise the columns.
template <class T>
struct Window {
  Strided<T> x;
  int top, rows, left, cols;

  BATCHLA_INLINE Window from_column(int j) const {
    return {x.from(0, j), top, rows, left - j, cols - j};
  }
};

// Some of the runs of `Width` elements that a lane has in a band of 32 rows. The lanes lie along
// the shorter stride.
template <class T, int Cols, bool ByRows, int Width>
struct Batch {
  static constexpr int kWidth = Width, kRuns = Cols / Width;
  static constexpr int kSize = smaller<int>(kRuns, 8);
  static constexpr int kDown = ByRows ? kWarp / kRuns : 0, kAcross = ByRows ? 0 : 1;
  // Rows that are not aligned share the memory's sectors with the next strip's.
  static constexpr bool kFillsSectors = !ByRows || Width > 1;
  using Piece = Run<T, Width>;

  int top, left;

  BATCHLA_INLINE Batch(int band, int first, unsigned lane)
      : top(band + (ByRows ? lane / kRuns : lane) + first * kDown),
        left((ByRows ? lane % kRuns * Width : 0) + first * kAcross) {}

  // Calls `visit(e, i, j)` for each run.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    BATCHLA_UNROLL
    for (int e = 0; e < kSize; ++e) visit(e, top + e * kDown, left + e * kAcross);
  }

  // Calls `visit(e, the address of the operand's run, whether it has that run)`.
  template <class Visit>
  BATCHLA_INLINE void each_in(const Window<T>& w, Visit visit) const {
    const bool crosses = ByRows ? left >= w.left && left < w.cols : top >= w.top && top < w.rows;
    const int first = ByRows ? w.top - top : w.left - left;
    const int end = !crosses ? 0 : ByRows ? w.rows - top : w.cols - left;
    const int64 stride = ByRows ? kDown * w.x.row_stride : w.x.col_stride;
    char* place = w.x.from(top, left).data;
    BATCHLA_UNROLL
    for (int e = 0; e < kSize; ++e, place += stride) {
      const int step = e * (kDown + kAcross);
      visit(e, reinterpret_cast<Piece*>(place), step >= first && step < end);
    }
  }
};

template <class AnyBatch, class Visit>
BATCHLA_INLINE void each_batch(int first, int end, int stride, int lane, Visit visit) {
#pragma unroll 1
  for (int band = first; band < end; band += stride) {
#pragma unroll 1
    for (int e = 0; e < AnyBatch::kRuns; e += AnyBatch::kSize) visit(AnyBatch(band, e, lane));
  }
}

// Calls `visit(batch)` for a lane's batches, in the bands from `first` to `end` that are `stride`
// apart.
template <int Cols, class T, class Visit>
BATCHLA_INLINE void walk(const Window<T>& w, int first, int end, int stride, int lane,
                         Visit visit) {
  const Strided<T> x = w.x;
  const int64 offsets = reinterpret_cast<int64>(x.data) | x.row_stride | w.cols * sizeof(T);
  if (Cols > kPanelWidth && kPiece<T> > 1 && x.col_stride == sizeof(T) &&
      offsets % gpu::kAlignment == 0) {
    each_batch<Batch<T, Cols, true, kPiece<T>>>(first, end, stride, lane, visit);
  } else if (llabs(x.col_stride) <= llabs(x.row_stride)) {
    each_batch<Batch<T, Cols, true, 1>>(first, end, stride, lane, visit);
  } else {
    each_batch<Batch<T, Cols, false, 1>>(first, end, stride, lane, visit);
  }
}

}  // namespace batchla::tiled
