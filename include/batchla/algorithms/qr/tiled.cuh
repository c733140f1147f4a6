// A = Q R by Householder's reflectors, and products and solves with the factors, in the tile tier.
// See strip/workspace.cuh. The matrix may have any shape and rank.
//
// Each strip's reflectors act together as I - V S V^H, in the compact form of Schreiber and Van
// Loan. Below the packed factors, the scratch memory has V's diagonal tile written out, then S and
// S^H.
#pragma once

#include "batchla/algorithms/qr/strip_reflection.cuh"
#include "batchla/algorithms/strip/result.cuh"

namespace batchla::tiled {

template <class T, Spec S>
class Qr {
  using Work = Workspace<T, S>;
  static constexpr int kTile = Work::kTile, kTileSteps = Work::kTileSteps;

 public:
  static constexpr bool kTransposesResult = false;

  BATCHLA_INLINE explicit Qr(Work& work) : work_(work) {}

  BATCHLA_INLINE int factor() {
    take_strips(work_.n());
    return work_.info();
  }

  BATCHLA_INLINE int adopt() {
    const Strided<T> given = work_.at(kTau);
    work_.deal_steps([&](int k) { tau()[k] = given(k - work_.margin); });
    take_strips(work_.steps());
    if constexpr (S.task == kSolve) work_.note_zeros([&](int k) { return work_.factors()(k, k); });
    return work_.info();
  }

  BATCHLA_INLINE void store_factors(int info) const {
    const Result<T, S> result(work_, S.task == kFactor ? kX : kR);
    if constexpr (S.task == kFactor) {
      info ? result.fill_with_nan() : result.store_factors();
      const Strided<T> to = work_.at(kTau);
      work_.deal_steps([&](int k) { to(k - work_.margin) = info ? not_a_number<T>() : tau()[k]; });
    } else if (!(S.flags & kFactored) && work_.call.has(kR)) {
      info ? result.fill_with_nan() : result.template store_factors<kTriangular | kUpper>();
    }
  }

  BATCHLA_INLINE int place_of_rhs(int i) const { return i; }
  BATCHLA_INLINE int place_of_solution(int i) const { return i; }

  BATCHLA_INLINE void solve(int left) const {
    constexpr bool kAdjoint = applies_adjoint(S.routine, S.flags);
    // Later reflectors leave the identity's columns as they are.
    const int end = S.routine == kFormQ ? smaller(left + kTile, work_.steps()) : work_.steps();
    apply<S.width, kAdjoint>(end, S.routine == kFormQ ? left + kTile : work_.rows());
    if constexpr (S.task == kSolve) {
      substitute<S.width, true, false>(work_, view<false>(work_.factors()), work_.n());
    }
  }

 private:
  BATCHLA_INLINE T* tau() const { return work_.template row_values<T>(); }

  BATCHLA_INLINE void take_strips(int end) {
    const Factors<T> factors = work_.factors();
#pragma unroll 1
    for (int left = 0; left < end; left += kTile) {
      const int first = S.flags & kFactored && S.task != kSolve ? left : 0;
      work_.load_matrix(left, first);
      if (!(S.flags & kFactored) && left > 0)
        apply<kTile, true>(smaller(left, work_.steps()), work_.rows());
      const bool is_applied = left < work_.steps() && (S.width > 0 || left + kTile < end);
      StripReflection<T, S> reflection(work_, left);
      reflection.run(tau(), is_applied);
      work_.deal(is_applied ? kTile * kTile : 0, [&](unsigned e) {
        const int i = e / kTile, j = e % kTile;
        factors(work_.rows() + i, left + j) = reflector_entry(work_.strip()(left + i, j), i, j);
        factors(work_.rows() + kTile + i, left + j) = reflection.triangle(i, j);
        factors(work_.rows() + 2 * kTile + i, left + j) = conjugate(reflection.triangle(j, i));
      });
      work_.keep(left, first, left);
      work_.group.sync();
    }
  }

  // Multiplies the strip by the product of the reflectors before `end`, or by its adjoint. The
  // strip starts with zeros from the row `height` on. This ends with a barrier.
  template <int Cols, bool Adjoint>
  BATCHLA_INLINE void apply(int end, int height) const {
    const int count = ceil_div<unsigned>(end, kTile);
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      apply_strip<Cols, Adjoint>((Adjoint ? i : count - 1 - i) * kTile, i ? work_.rows() : height);
    }
    work_.group.sync();
  }

  // A warp keeps to its own tiles of the strip throughout.
  template <int Cols, bool Adjoint>
  BATCHLA_INLINE void apply_strip(int first, int height) const {
    using Product = WarpProduct<T, S, kTile, Cols>;
    constexpr int kStride = S.warps * kTile;
    const auto row_of_v = [first, rows = work_.rows()](int i) {
      return i < first + kTile ? rows + i - first : i;
    };
    const int own = first + unsigned(work_.warp() * kTile + kStride - first % kStride) % kStride;
    const int margin = work_.margin_in(first);
    const auto tiles_to = [&](int end) { return ceil_div<unsigned>(end - own, kStride); };
    const auto tile_of = [&](unsigned s) { return int(own + s / kTileSteps * kStride); };
    const auto within = [](unsigned s) { return int(s % kTileSteps * kStepTerms); };

    if (own < height) {
      const int steps = tiles_to(height) * kTileSteps;
      const auto stream = stream_of(work_, view<true, true>(work_.factors(), row_of_v), steps,
                                    [&](int s) { return Step{first, tile_of(s) + within(s)}; });
      Product inner(work_.lane());
#pragma unroll 1
      for (int s = 0; s < steps; ++s) {
        stream.take(s, [&](auto stage) {
          inner.add(stage.pairs(), work_.strip().from(tile_of(s) + within(s)).right_of(inner),
                    margin);
        });
      }
      __syncwarp();
      inner.each([&](int i, int j, auto sums) {
        reinterpret_cast<decltype(sums)&>(partial(work_.warp(), i, j)) = sums;
      });
    }
    find_multiples<Cols, Adjoint>(first, smaller<int>((height - first) / kTile, S.warps));
    if (own >= work_.rows()) return;
    StepsAlongTiles ahead{{own, first + margin}, first + margin, first + kTile, kStride};
    const int steps = tiles_to(work_.rows()) * (kTile - margin) / kStepTerms;
    const auto stream = stream_of(work_, view<false>(work_.factors(), row_of_v), steps,
                                  [&](int) { return ahead.take(); });
#pragma unroll 1
    for (int s = 0, top = own; s < steps; top += kStride) {
      const Rows<T, S> tile = work_.strip().from(top);
      Product taken(work_.lane());
#pragma unroll 1
      for (int k = margin; k < kTile; k += kStepTerms, ++s) {
        stream.take(s, [&](auto stage) {
          taken.add(stage.pairs(), work_.corner().from(k).right_of(taken));
        });
      }
      tile.subtract(taken);
    }
  }

  // A warp's part of V^H times the strip. Each row is in its own order, in the place of padding.
  BATCHLA_INLINE T& partial(int warp, int i, int j) const {
    return work_.stages(warp)[i * kTile + (j ^ i % 8 * kPiece<T> % kTile)];
  }

  // The corner becomes S, or S^H, times the sum of so many warps' parts, from that of the warp
  // which has the row `first` on. This is a barrier at both ends.
  template <int Cols, bool Adjoint>
  BATCHLA_INLINE void find_multiples(int first, int parts) const {
    using Product = WarpProduct<T, S, kTile, kPanelWidth>;
    const unsigned first_warp = first / kTile % S.warps;
    const int lane = work_.lane();
    // The triangle is on its way while the warps wait for each other.
    Run<T, 2> triangle[kTileSteps][kTileSteps] = {};
    if (work_.warp() * kPanelWidth < Cols) {
      const Product product(lane);
      const int top = work_.rows() + (Adjoint ? 1 : 2) * kTile + product.quad();
      BATCHLA_UNROLL
      for (int e = 0; e < kTileSteps * kTileSteps; ++e) {
        const int r = e / kTileSteps, s = e % kTileSteps;
        const T& x = work_.factors().in_panel(first + s * kStepTerms, top + 8 * r, product.pair());
        if (Adjoint ? r >= s : r <= s) triangle[r][s] = reinterpret_cast<const Run<T, 2>&>(x);
      }
    }
    work_.group.sync();
#pragma unroll 1
    for (int col = work_.warp() * kPanelWidth; col < Cols; col += S.warps * kPanelWidth) {
      Product product(lane);
      BATCHLA_UNROLL
      for (int left = 0; left < kTile; left += kStepTerms) {
        product.add([&](int i, int) { return triangle[unsigned(i) / 8][left / kStepTerms]; },
                    [&](int k, int j) {
                      T sum = T(0);
                      BATCHLA_UNROLL
                      for (unsigned warp = 0; warp < S.warps; ++warp) {
                        if ((warp + S.warps - first_warp) % S.warps < parts)
                          sum = sum + partial(warp, left + k, col + j);
                      }
                      return Run<T, 1>{sum};
                    },
                    Adjoint ? left : 0, Adjoint ? kTile : left + kStepTerms);
      }
      work_.corner().from(0, col).assign(product);
    }
    work_.group.sync();
  }

  Work& work_;
};

}  // namespace batchla::tiled
