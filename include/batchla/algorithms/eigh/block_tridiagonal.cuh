// A = unit Q T Q^H for a Hermitian A of any scale, a power of two `unit` and a real tridiagonal T,
// by Householder's reflectors, with one matrix to a block.
//
// A step makes one pass over the lower triangle's tiles. It subtracts the last reflector's update,
// v w^H + w v^H, and multiplies the result by the next reflector. The diagonal tiles hold both of
// their triangles. The tiles are counted from the matrix's end, since those are worked on longest,
// and the first few stay in shared memory. The others lie in kX, which is column-major and padded
// to whole tiles. The reflectors take their place there, as in LAPACK.
#pragma once

#include "batchla/algorithms/eigh/block_layout.hpp"
#include "batchla/math/reflector.hpp"
#include "batchla/math/triangle.hpp"
#include "batchla/simt/norm_scan.cuh"
#include "batchla/simt/run.cuh"

namespace batchla::block {

template <class T, gpu::Spec S>
class Tridiagonal {
  using Real = RealOf<T>;
  static constexpr int kTile = gpu::kReducedTile;
  static constexpr gpu::ReductionLayout kLayout{};
  // Eight lanes share a tile's rows, and four such share some of its columns.
  static constexpr int kDown = 8, kRows = kTile / kDown, kCols = 32 / sizeof(T);
  static constexpr int kPiece = gpu::kPiece<T>, kPieces = kRows / kPiece;
  using Piece = gpu::Run<T, kPiece>;

 public:
  // So many tiles stay on chip.
  BATCHLA_INLINE Tridiagonal(gpu::Group<S> group, const Call& call, int resident)
      : group_(group), call_(call), resident_(resident) {}

  BATCHLA_INLINE void run() {
    const Strided<T> a = call_.matrix<T>(kA, blockIdx.x);
    const auto entry = [&](int i, int j) {
      return entry_of<T>(S.flags, i, j, [&] { return a(i, j); });
    };
    const team::NormScan<T, S> scan(group_, subgroups_, n_, entry);
    if (group_.thread() == 0) call_.report(blockIdx.x, scan.info(true));
    if (!scan.finite) return;
    const Binade<Real> size = binade(scan.largest);
    load([&](int i, int j) {
      return conjugate_if(i < j, entry(larger(i, j), smaller(i, j))) * size.scale;
    });
    T tau = T(0);
#pragma unroll 1
    for (int k = 0; k < n_; ++k) {
      tau = make_reflector(k, tau);
      if (k + 1 < n_) update_and_multiply(k);
    }
    if (group_.thread() == 0) bands_(n_ - 1, 1) = size.unit;
  }

 private:
  struct Tile {
    T* data;
    int top, left, pitch;

    BATCHLA_INLINE T& operator()(int i, int j) const { return data[j * pitch + i]; }
  };

  // The last reflector and its w, the next reflector, and each warp's part of the product with
  // that.
  BATCHLA_INLINE T* vector(int which) const {
    return group_.template shared<T>(kLayout.bytes) + which * tiles_ * kTile;
  }
  BATCHLA_INLINE T* v() const { return vector(0); }
  BATCHLA_INLINE T* w() const { return vector(1); }
  BATCHLA_INLINE T* next() const { return vector(2); }
  BATCHLA_INLINE T* product(int warp) const { return vector(3 + warp); }

  // So many tiles up from the matrix's end, and to the left of it.
  BATCHLA_INLINE Tile tile_at(int up, int back) const {
    const int index = back * (back + 1) / 2 + up;
    const int top = (tiles_ - 1 - up) * kTile, left = (tiles_ - 1 - back) * kTile;
    if (index < resident_) return {vector(3 + S.warps) + index * kTile * kTile, top, left, kTile};
    return {&x_(top, left), top, left, int(x_.col_stride / sizeof(T))};
  }

  // Deals the tiles from the column `first` on out to the warps. Passes that take turns in their
  // direction find some of the tiles still in the cache.
  template <class Visit>
  BATCHLA_INLINE void each_tile(int first, bool backwards, Visit visit) const {
    const int side = tiles_ - first / kTile, count = side * (side + 1) / 2;
#pragma unroll 1
    for (int turn = warp_; turn < count; turn += S.warps) {
      const int index = backwards ? count - 1 - turn : turn;
      const int back = (sqrtf(8 * index + 2) - 1) / 2;
      visit(tile_at(index - back * (back + 1) / 2, back));
    }
  }

  // Of a tile, the lane's row r, and its first column in those from `left` on.
  BATCHLA_INLINE int row(int r) const {
    return (r / kPiece * kDown + group_.lane() % kDown) * kPiece + r % kPiece;
  }
  BATCHLA_INLINE int column(int left) const { return left + group_.lane() / kDown * kCols; }

  template <class Entry>
  BATCHLA_INLINE void load(Entry entry) const {
    each_tile(0, false, [&](Tile tile) {
#pragma unroll 8
      for (int j = 0; j < kTile; ++j) {
        const int i = tile.top + group_.lane();
        tile(group_.lane(), j) = i < n_ && tile.left + j < n_ ? entry(i, tile.left + j) : T(0);
      }
    });
    group_.deal((3 + S.warps) * tiles_ * kTile, [&](int e) { vector(0)[e] = T(0); });
    group_.sync();
  }

  // Finishes the w of the reflector that had this tau, updates column k, and makes its reflector.
  // Here w = tau A v - (|tau|^2 v^H A v / 2) v. A thread keeps to its own rows.
  BATCHLA_INLINE T make_reflector(int k, T tau) {
    T* const heads = group_.template shared<T>(kLayout.heads);
    const auto each_row = [&](int first, auto visit) {
#pragma unroll 1
      for (int i = k + group_.thread(); i < n_; i += S.threads()) {
        if (i >= first) visit(i);
      }
    };
    Real form = 0;
    each_row(k, [&](int i) {
      const Tile tile = tile_at(tiles_ - 1 - unsigned(i) / kTile, tiles_ - 1 - unsigned(k) / kTile);
      const T x = tile(i - tile.top, k - tile.left), own = next()[i];
      T sum = T(0);
      BATCHLA_UNROLL
      for (int warp = 0; warp < S.warps; ++warp) sum = sum + product(warp)[i];
      BATCHLA_UNROLL
      for (int warp = 0; warp < S.warps; ++warp) product(warp)[i] = T(0);
      form += real_part(conjugate(own) * sum);
      v()[i] = own, w()[i] = sum * tau, next()[i] = x;
      if (i == k) heads[0] = sum * tau;
    });
    const Real half = total(form) * plus_square(Real(0), tau) * Real(0.5);
    const T first_w = heads[0] - T(half);
    Real squares = 0;
    each_row(k, [&](int i) {
      const T own = w()[i] - v()[i] * half,
              x = minus_product(next()[i], v()[i], conjugate(first_w)) - own;
      w()[i] = own, next()[i] = x;
      if (i == k) bands_(k, 0) = real_part(x), v()[i] = w()[i] = next()[i] = T(0);
      if (i == k + 1) heads[1] = x;
      if (i > k + 1) squares = plus_square(squares, x);
    });
    if (k + 1 == n_) return T(0);

    // The matrix's size is near 1. Elements whose squares might underflow are far below its errors.
    squares = total(squares);
    const bool negligible = squares < kLeastNormal<T> / (kRoundoff<T> * kRoundoff<T>);
    squares = negligible ? 0 : squares;
    const Real near_root =
        negligible ? 0
                   : from_leading_bits<Real>((leading_bits(squares) + leading_bits(Real(1))) / 2);
    const Reflector<T> h({heads[1], near_root},
                         [&](Real scale) { return squares * scale * scale; });
    each_row(k + 1, [&](int i) {
      x_(i, k) = next()[i] = i == k + 1 ? T(1) : negligible ? T(0) : h.tail(next()[i]);
    });
    if (group_.thread() == 0) bands_(k, 1) = h.head, call_.matrix<T>(kTau, blockIdx.x)(k) = h.tau;
    group_.sync();
    return h.tau;
  }

  // Over the block, and a barrier too.
  BATCHLA_INLINE Real total(Real x) {
    if constexpr (S.warps == 1) __syncwarp();
    return subgroups_.template total<S.threads()>(x);
  }

  // In the rows and columns after k, where alone the vectors are not zero.
  BATCHLA_INLINE void update_and_multiply(int k) const {
    T* const sums = product(warp_);
    each_tile(k + 1, k % 2, [&](Tile tile) {
      const auto of_rows = [&](const T* x) {
        gpu::Run<Piece, kPieces> own;
        BATCHLA_UNROLL
        for (int p = 0; p < kPieces; ++p)
          own[p] = reinterpret_cast<const Piece&>(x[row(p * kPiece)]);
        return bit_cast<gpu::Run<T, kRows>>(own);
      };
      const auto row_v = of_rows(v() + tile.top), row_w = of_rows(w() + tile.top),
                 row_next = of_rows(next() + tile.top);
      T across[kRows] = {};
#pragma unroll 1
      for (int left = 0; left < kTile; left += gpu::kWarp / kDown * kCols) {
        const int first = column(left);
        const auto of_columns = [&](const T* x) {
          return reinterpret_cast<const gpu::Run<T, kCols>&>(x[tile.left + first]);
        };
        gpu::Run<T, kRows> x[kCols] = {};
        BATCHLA_UNROLL
        for (int c = 0; c < kCols; ++c) {
          if (tile.left + first + c > k) x[c] = of_rows(&tile(0, first + c));
        }
        const auto col_v = of_columns(v()), col_w = of_columns(w()), col_next = of_columns(next());
        T down[kCols] = {};
        BATCHLA_UNROLL
        for (int c = 0; c < kCols; ++c) {
          BATCHLA_UNROLL
          for (int r = 0; r < kRows; ++r) {
            T& y = x[c][r];
            y = minus_product(minus_product(y, row_v[r], conjugate(col_w[c])), row_w[r],
                              conjugate(col_v[c]));
            down[c] = plus_inner(down[c], y, row_next[r]);
            across[r] = plus_product(across[r], y, col_next[c]);
          }
          BATCHLA_UNROLL
          for (int p = 0; p < kPieces && tile.left + first + c > k; ++p) {
            reinterpret_cast<Piece&>(tile(row(p * kPiece), first + c)) =
                bit_cast<gpu::Run<Piece, kPieces>>(x[c])[p];
          }
        }
        const T sum = group_.template reduce_in_parts<kDown / 2>(down, Add());
        constexpr int kPart = kDown / kCols;
        T& to = sums[tile.left + first + group_.lane() % kDown / kPart];
        if (group_.lane() % kPart == 0) to = to + sum;
      }
      if (tile.top > tile.left) {
        T& to = sums[tile.top + row(group_.lane() / kDown)];
        to = to + group_.template reduce_in_parts<gpu::kWarp / 2, kDown>(across, Add());
      }
      __syncwarp();
    });
    group_.sync();
  }

  struct Add {
    BATCHLA_INLINE T operator()(T p, T q) const { return p + q; }
  };

  const gpu::Group<S> group_;
  const Call& call_;
  const int resident_, n_ = call_.operands[kA].rows, tiles_ = ceil_div(n_, kTile);
  const int warp_ = gpu::uniform(group_.warp());
  const Strided<T> x_ = call_.matrix<T>(kX, blockIdx.x);
  const Strided<Real> bands_ = call_.matrix<Real>(kBands, blockIdx.x);
  gpu::Subgroups<S> subgroups_{group_, kLayout.reductions};
};

}  // namespace batchla::block
