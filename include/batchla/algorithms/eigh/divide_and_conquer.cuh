// T = Z diag(values) Z^T for a real tridiagonal T, by divide and conquer, in the tile tier.
//
// Taking a matrix of rank one out at each off-diagonal element leaves a diagonal matrix. Each level
// puts some of them back, and so joins pairs of segments: see merge.cuh. Z is block diagonal, and
// scratch memory holds each row's part from its own block's first tile on. The first levels work
// within tiles, and the others halve the tiles as evenly as they can. A level's U is made in the
// strip, a tile's width of every segment's columns at a time, and Z is multiplied by that.
#pragma once

#include "batchla/algorithms/eigh/block_layout.hpp"
#include "batchla/algorithms/eigh/merge.cuh"
#include "batchla/algorithms/strip/result.cuh"
#include "batchla/algorithms/strip/stream.cuh"

namespace batchla::tiled {

// The vectors are written as elements of the type T.
template <class T, Spec S>
class DivideAndConquer {
  using Real = RealOf<T>;
  using Work = Workspace<Real, S>;
  using Rotation = typename Merge<Real, S>::Rotation;
  static constexpr int kTile = Work::kTile, kTileSteps = Work::kTileSteps;
  static constexpr int kSmallLevels = gpu::tile_levels(kTile);

 public:
  BATCHLA_INLINE explicit DivideAndConquer(const Work& work) : work_(work) {}

  BATCHLA_INLINE void run() const {
    const int info = work_.call.prior(work_.index), n = work_.m();
    const Strided<Real> bands = work_.at(kA), values = work_.at(kValues);
    if (work_.thread() == 0) work_.call.report(work_.index, info);
    if (info) {
      work_.deal(n, [&](int k) { values(k) = not_a_number<Real>(); });
      if constexpr (S.flags & kVectors) Result<Real, S>(work_, kX).template fill_with_nan<T>();
      return;
    }
    const auto right_of = [&](int i) { return i >= 0 && i + 1 < n ? bands(i, 1) : 0; };
    int bits = 0;
    work_.deal(n, [&](int i) {
      bits =
          larger<int>(bits, leading_bits(maximum(magnitude(bands(i, 0)), magnitude(right_of(i)))));
    });
    const Binade<Real> size = binade(from_leading_bits<Real>(work_.maximum(bits)));
    work_.deal(n, [&](int i) {
      merge_.roots()[i] = {
          (bands(i, 0) - magnitude(right_of(i - 1)) - magnitude(right_of(i))) * size.scale, 0};
    });
    work_.deal(work_.rows() * kTile, [&](unsigned e) {
      vectors(levels_)(e / kTile, e % kTile) = e / kTile % kTile == e % kTile;
    });
    work_.group.sync();

#pragma unroll 1
    for (int depth = levels_ - 1; depth >= 0; --depth) {
      merge_.solve([&](int i) { return segment_of(i, depth); },
                   [&](int i, Segment s) {
                     if (s.middle == s.first || s.middle == s.end) return Real(0);
                     const Real link = right_of(s.middle - 1) * size.scale;
                     const bool is_lower = i >= s.middle;
                     const Real z = vectors(depth + 1)(
                         s.middle - !is_lower, i - tile_start(is_lower ? s.middle : s.first));
                     return z * square_root(magnitude(link)) * (is_lower ? sign_of(link) : 1);
                   });
      if (depth == 0)
        sort([&](int place, Real x) { values(place) = x * size.unit * bands(n - 1, 1); });
      if (depth > 0 || S.flags & kVectors) multiply(depth);
    }
  }

 private:
  static BATCHLA_INLINE int tile_start(unsigned i) { return i - i % kTile; }

  // The whole matrix is the one segment at depth 0.
  BATCHLA_INLINE Segment segment_of(int i, int depth) const {
    const int n = work_.m(), tiles = work_.tiles();
    if (levels_ - depth <= kSmallLevels) {
      const int length = 1 << (levels_ - depth), first = i & -length;
      return {first, smaller(first + length / 2, n), smaller(first + length, n)};
    }
    const int index = (((i / kTile + 1) << depth) - 1) / tiles;
    const auto edge = [&](int half) {
      return smaller(((2 * index + half) * tiles >> (depth + 1)) * kTile, n);
    };
    return {edge(0), edge(1), edge(2)};
  }

  // Those of the segments at a depth.
  BATCHLA_INLINE Factors<Real> vectors(int depth) const {
    Factors<Real> z = work_.factors();
    z.data += depth % 2 ? 0 : z.rows * gpu::level_columns(S, work_.m(), 1);
    return z;
  }

  BATCHLA_INLINE Rotation* rotations() const {
    return reinterpret_cast<Rotation*>(
        &work_.factors()(0, gpu::merge_columns(S, work_.m()) - kTile));
  }

  template <class Visit>
  BATCHLA_INLINE void sort(Visit visit) const {
    work_.deal(work_.m(), [&](int j) {
      const int place =
          place_among(work_.m(), j, [&](int k) { return -merge_.roots()[k].value(); });
      merge_.order()[place] = j;
      visit(place, merge_.roots()[j].value());
    });
    work_.group.sync();
  }

  // Fills the strip with U, where a segment's columns start `left` after its first tile's.
  BATCHLA_INLINE void make_strip(int depth, int left) const {
    const int n = work_.m();
    work_.deal(work_.rows(), [&](int i) {
      const Segment s = i < n ? segment_of(i, depth) : Segment{};
#pragma unroll 2
      for (int col = 0; col < kTile; col += kPiece<Real>) {
        Run<Real, kPiece<Real>> run;
        BATCHLA_UNROLL
        for (int v = 0; v < kPiece<Real>; ++v) {
          const int j = tile_start(s.first) + left + col + v, within = smaller(j, n - 1);
          const Real x = merge_.element(i, depth ? within : merge_.order()[within]);
          run[v] = j >= s.first && j < s.end ? x : 0;
        }
        work_.strip().template run<kPiece<Real>>(i, col) = run;
      }
    });
    work_.group.sync();
    work_.deal(work_.rows(), [&](int i) {
      const int j = i + left;  // One thread for each column of each segment's first tile.
      const Segment s = segment_of(smaller(i, n - 1), depth);
      if (tile_start(i) != tile_start(s.first) || j >= s.end) return;
      merge_.rotate(s, [&](int row) -> Real& { return work_.strip()(row, i % kTile); });
    });
    work_.group.sync();
  }

  BATCHLA_INLINE void multiply(int depth) const {
    const int widest =
        levels_ - depth <= kSmallLevels ? kTile : gpu::level_columns(S, work_.m(), depth);
#pragma unroll 1
    for (int left = 0; left < widest; left += kTile) {
      make_strip(depth, left);
#pragma unroll 1
      for (int top = work_.warp() * kTile; top < work_.rows(); top += S.warps * kTile) {
        const Segment s = segment_of(top, depth);
        if (s.first + left >= s.end) continue;
        const int first = top < s.middle ? s.first : s.middle,
                  end = top < s.middle ? s.middle : s.end;
        multiply_tile(depth, top, left, first, ceil_div(end - first, kTile) * kTileSteps);
      }
      work_.group.sync();
    }
  }

  // The tile's rows of Z meet the strip's rows from `first` on.
  BATCHLA_INLINE void multiply_tile(int depth, int top, int left, int first, int steps) const {
    const auto stream = stream_of(work_, view<false>(vectors(depth + 1)), steps,
                                  [&](int s) { return Step{top, s * kStepTerms}; });
    WarpProduct<Real, S, kTile, kTile> product(work_.lane());
#pragma unroll 1
    for (int s = 0; s < steps; ++s) {
      stream.take(s, [&](auto stage) {
        product.add(stage.pairs(), work_.strip().from(first + s * kStepTerms).right_of(product));
      });
    }
    if (depth > 0) {
      product.each([&](int i, int j, auto sums) {
        reinterpret_cast<decltype(sums)&>(vectors(depth)(top + i, left + j)) = sums;
      });
      return;
    }
    const Strided<T> x = work_.template at<T>(kX).from(top, left);
    product.each([&](int i, int j, auto sums) {
      BATCHLA_UNROLL
      for (int v = 0; v < product.kRun; ++v) {
        if (top + i < work_.m() && left + j + v < work_.m()) x(i, j + v) = T(sums[v]);
      }
    });
  }

  const Work& work_;
  const int levels_ = kSmallLevels + gpu::tile_levels(work_.tiles());
  const Merge<Real, S> merge_{work_, rotations()};
};

}  // namespace batchla::tiled
