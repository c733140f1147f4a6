// A = Q R by Householder's reflectors, and products and solves with the factors, in the tile tier.
// See strip/workspace.cuh. The matrix may have any shape and rank.
//
// Each strip's reflectors act together as I - V S V^H, in the compact form of Schreiber and Van
// Loan. Below the packed factors, the scratch memory has V's diagonal tile written out, and then S.
#pragma once

#include "batchla/algorithms/qr/strip_reflection.cuh"

namespace batchla::tiled {

template <class T, Spec S>
class Qr {
  using Work = Workspace<T, S>;
  static constexpr int kTile = Work::kTile, kTileSteps = Work::kTileSteps;

 public:
  BATCHLA_INLINE explicit Qr(Work& work) : work_(work) {}

  BATCHLA_INLINE int factor() {
    take_strips(work_.n());
    return work_.info();
  }

  BATCHLA_INLINE int adopt() {
    const Strided<T> given = work_.at(kTau);
    work_.deal(work_.steps(), [&](int k) { tau()[k] = given(k); });
    take_strips(work_.steps());
    if constexpr (S.task == kSolve) work_.note_zeros([&](int k) { return work_.factors()(k, k); });
    return work_.info();
  }

  BATCHLA_INLINE void store_factors(int info) const {
    const Factors<T> factors = work_.factors();
    if constexpr (S.task == kFactor) {
      info ? work_.fill_with_nan(kX) : work_.store_all(kX, factors);
      const Strided<T> to = work_.at(kTau);
      work_.deal(work_.steps(), [&](int k) { to(k) = info ? not_a_number<T>() : tau()[k]; });
    } else if (!(S.flags & kFactored) && work_.call.has(kR)) {
      if (info) return work_.fill_with_nan(kR);
      work_.store_all(kR, [&](int i, int j) { return i <= j ? factors(i, j) : T(0); });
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
      work_.load_matrix(left);
      if (!(S.flags & kFactored) && left > 0)
        apply<kTile, true>(smaller(left, work_.steps()), work_.rows());
      const bool is_applied = left < work_.steps() && (S.width > 0 || left + kTile < end);
      StripReflection<T, S> reflection(work_, left);
      reflection.run(tau(), is_applied);
      if (is_applied && work_.warp() == S.warps - 1) {
        reflection.each_of_triangle(
            tau(), [&](int i, int j, T x) { factors(work_.rows() + kTile + i, left + j) = x; });
      }
      work_.deal(is_applied ? kTile * kTile : 0, [&](unsigned e) {
        const int i = e / kTile, j = e % kTile;
        factors(work_.rows() + i, left + j) = reflector_entry(work_.strip()(left + i, j), i, j);
      });
      work_.keep(left);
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
    const Rows<T, S> corner = work_.corner();

    Product inner(work_.lane());
    if (own < height) {
      inner.add(
          ceil_div<unsigned>(height - own, kStride) * kTileSteps,
          [&](unsigned step) {
            return own + step / kTileSteps * kStride + step % kTileSteps * kStepTerms;
          },
          view<true, true>(work_.factors(), row_of_v).left_from(first),
          work_.strip().right_of(inner));
    }
    work_.group.sync();
    if (own < height) corner.from(own - first).assign(inner);
    work_.group.sync();
    find_multiples<Cols, Adjoint>(first, smaller<int>((height - first) / kTile, S.warps));
    work_.group.sync();
#pragma unroll 1
    for (int top = own; top < work_.rows(); top += kStride) {
      Product taken(work_.lane());
      const auto row = [shift = row_of_v(top) - top](int i) { return i + shift; };
      taken.add(kTileSteps, terms_from(0), view<false>(work_.factors(), row).left_from(top, first),
                corner.right_of(taken));
      work_.strip().from(top).subtract(taken);
    }
    __syncwarp();
  }

  // The corner's first tile becomes S, or S^H, times the sum of its first `parts` tiles.
  template <int Cols, bool Adjoint>
  BATCHLA_INLINE void find_multiples(int first, int parts) const {
    const auto row = [top = work_.rows() + kTile](int i) { return top + i; };
    const auto triangle = view<!Adjoint, !Adjoint>(work_.factors(), row);
#pragma unroll 1
    for (int col = work_.warp() * kPanelWidth; col < Cols; col += S.warps * kPanelWidth) {
      const Rows<T, S> columns = work_.corner().from(0, col);
      WarpProduct<T, S, kTile, kPanelWidth> product(work_.lane());
      product.add(kTileSteps, terms_from(0),
                  triangle.left_from(Adjoint ? 0 : first, Adjoint ? first : 0), [&](int k, int j) {
                    T sum = columns(k, j);
                    BATCHLA_UNROLL
                    for (int part = 1; part < S.warps; ++part) {
                      if (part < parts) sum = sum + columns(part * kTile + k, j);
                    }
                    return Run<T, 1>{sum};
                  });
      __syncwarp();
      columns.assign(product);
    }
  }

  Work& work_;
};

}  // namespace batchla::tiled
