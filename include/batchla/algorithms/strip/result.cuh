// The ways from the tile tier's strip and factors to a result, whatever its strides are.
#pragma once

#include "batchla/algorithms/strip/workspace.cuh"

namespace batchla::tiled {

// Rows and columns are counted as in the workspace, from before the margin.
template <class T, Spec S>
class Result {
  using Work = Workspace<T, S>;
  static constexpr int kTile = Work::kTile, kSectorBytes = 32;

 public:
  BATCHLA_INLINE Result(const Work& work, int slot, bool transposed = false)
      : work_(work), slot_(slot), transposed_(transposed) {}

  BATCHLA_INLINE int cols() const { return matrix().cols; }

  // Writes `Cols` columns from `left` on, in the rows from `first` to before `end`. `source(i, j)`
  // is in the strip or the factors. Outside the triangle in `Flags` it writes zeros.
  template <int Cols = kTile, int Flags = 0, class Source>
  BATCHLA_INLINE void store(int left, int first, int end, Source source) const {
    end = smaller(end, work_.m());  // A wide matrix has columns past its last row.
    write<Cols>(left, first, end, [&](auto batch, auto& values) {
      using Piece = typename decltype(batch)::Piece;
      batch.each([&](int e, int i, int j) {
        if (in_triangle(Flags, i, left + j + (Flags & kUpper ? batch.kWidth - 1 : 0))) {
          values[e] =
              reinterpret_cast<const Piece&>(source(kTile < kWarp ? smaller(i, end - 1) : i, j));
        }
      });
      batch.each([&](int e, int i, int j) {
        BATCHLA_UNROLL
        for (int v = 0; v < batch.kWidth && batch.kWidth > 1; ++v) {
          if (!in_triangle(Flags, i, left + j + v)) values[e][v] = T(0);
        }
      });
    });
  }

  BATCHLA_INLINE void store_strip(int left, int first, int end) const {
    store(left, first, end, [&](int i, int j) -> T& { return work_.strip()(i, j); });
  }

  BATCHLA_INLINE void clear_strip(int left, int end) const {
    write<kTile>(left, 0, end, [](auto, auto&) {});
  }

  // Whether a strip's rows end within the memory's sectors. A sector that is written in parts has
  // to be read too, so such a result is better written by whole rows.
  BATCHLA_INLINE bool splits_sectors() const {
    const Strided<T> x = matrix().x;
    return x.col_stride == sizeof(T) &&
           (reinterpret_cast<int64>(x.data) | x.row_stride) % kSectorBytes != 0;
  }

  // Writes whole rows of such a result from the factors. In each row, the lanes start at a
  // sector's start.
  template <int Flags>
  BATCHLA_INLINE void store_rows(int first, int end) const {
    constexpr int kBand = kPanelWidth, kSectorItems = kSectorBytes / sizeof(T);
    const Window<T> to = matrix();
    const unsigned width = to.cols - to.left;
    end = smaller(end, to.rows);
#pragma unroll 1
    for (int top = larger(first, to.top) + work_.warp() * kBand; top < end;
         top += S.warps * kBand) {
      const auto row = [&](int e) { return &to.x(top + e, to.left); };
#pragma unroll 1
      for (int along = work_.lane(); along < width + kSectorItems - 1; along += kWarp) {
        const auto column = [&](int e) -> unsigned {
          return along - unsigned(reinterpret_cast<int64>(row(e))) % kSectorBytes / sizeof(T);
        };
        T values[kBand];
        BATCHLA_UNROLL
        for (int e = 0; e < kBand; ++e) {
          const int i = top + e, j = to.left + column(e);
          const bool is_kept = column(e) < width && in_triangle(Flags, i, j);
          values[e] = is_kept ? work_.factors()(i, j) : T(0);
        }
        BATCHLA_UNROLL
        for (int e = 0; e < kBand; ++e) {
          intrinsics::store<true>(row(e) + column(e), values[e],
                                  column(e) < width && top + e < end);
        }
      }
    }
  }

  // Writes the factors, where the result's row i is `order(i)`. It may have the rows above each
  // strip's diagonal tile already.
  template <int Flags = 0, class Order = SameRow>
  BATCHLA_INLINE void store_factors(Order order = {}, bool has_top = false) const {
#pragma unroll 1
    for (int left = 0; left < cols(); left += kTile) {
      store<kTile, Flags>(left, has_top ? left : 0, work_.m(),
                          [&](int i, int j) -> T& { return work_.factors()(order(i), left + j); });
    }
  }

  template <class V = T>
  BATCHLA_INLINE void fill_with_nan() const {
    const Strided<V> x = work_.template at<V>(slot_);
    const Operand& operand = work_.call.operands[slot_];
#pragma unroll 1
    for (int i = work_.warp(); i < operand.rows; i += S.warps) {
#pragma unroll 1
      for (int j = work_.lane(); j < operand.cols; j += kWarp) x(i, j) = not_a_number<V>();
    }
  }

 private:
  // Only a square is transposed.
  BATCHLA_INLINE Window<T> matrix() const {
    Window<T> window = work_.window(slot_);
    if (transposed_) window.x = window.x.transposed();
    return window;
  }

  // `fill(batch, values)` finds zeros there.
  template <int Cols, class Fill>
  BATCHLA_INLINE void write(int left, int first, int end, Fill fill) const {
    Window<T> to = matrix().from_column(left);
    to.rows = smaller(to.rows, end);
    walk<Cols>(to, first + work_.warp() * kWarp, to.rows, S.threads(), work_.lane(),
               [&](auto batch) {
                 typename decltype(batch)::Piece values[batch.kSize] = {};
                 fill(batch, values);
                 batch.each_in(to, [&](int e, auto* place, bool exists) {
                   intrinsics::store<decltype(batch)::kFillsSectors>(place, values[e], exists);
                 });
               });
  }

  const Work& work_;
  const int slot_;
  const bool transposed_;
};

}  // namespace batchla::tiled
