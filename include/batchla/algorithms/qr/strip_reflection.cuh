// Householder's QR of one strip of the tile tier, from its diagonal down, and the triangle S for
// which the adjoint of the product of its reflectors V is I - V S V^H.
//
// A step takes one reduction: of the pivot column's products with all of the panel's columns. After
// a panel, one product gives its reflectors' inner products with all of the strip's columns. Those
// with earlier columns are part of V^H V. Each reflector takes its multiple y of v from a column c,
// where y = conj(tau) v^H (c - what the ones before it took). That is a triangular system with
// V^H V, and S is its solution for the identity.
#pragma once

#include "batchla/algorithms/strip/panel.cuh"
#include "batchla/algorithms/substitution/tiled.cuh"
#include "batchla/math/reflector.hpp"

namespace batchla::tiled {

// Element (i, j) of V, from the packed factors' x.
template <class T>
BATCHLA_INLINE T reflector_entry(T x, int i, int j) {
  return i > j ? x : T(i == j);
}

template <class T, Spec S>
class StripReflection {
  using Work = Workspace<T, S>;
  using Real = RealOf<T>;
  using Row = typename Panel<T, S>::Row;
  static constexpr int kTile = Work::kTile, kParts = kWarp / kPanelWidth;

 public:
  BATCHLA_INLINE StripReflection(const Work& work, int first) : work_(work), first_(first) {}

  // With kFactored the strip and `tau` hold the factors already. Unless S is wanted, the last panel
  // needs no product. This ends with a barrier.
  BATCHLA_INLINE void run(T* tau, bool wants_triangle) {
#pragma unroll 1
    for (int col = work_.margin_in(first_); col < kTile && first_ + col < work_.steps();
         col += kPanelWidth) {
      const int top = first_ + col;
      if (col == panel_.prefetching_column()) work_.prefetch_after(first_);
      const bool updates =
          !(S.flags & kFactored) && col + kPanelWidth < smaller(kTile, work_.n() - first_);
      if constexpr (!(S.flags & kFactored)) {
        const int count = smaller(work_.steps() - top, kPanelWidth);
        if (panel_.is_at_work()) {
          panel_.load(col);
#pragma unroll 1
          for (int k = top; k < top + count; ++k) reflect(k, tau[k]);
          // Of a wide matrix, the columns after the last reflector.
          if (count < kPanelWidth) {
            panel_.each([&](int r, int i) {
              BATCHLA_UNROLL
              for (int j = 0; j < kPanelWidth; ++j) {
                if (i < work_.rows() && count + j < kPanelWidth)
                  work_.strip()(i, col + count + j) = panel_.x[r][j];
              }
            });
          }
          __syncwarp();
        } else {
          panel_.wait_for(count);
        }
      }
      if (!updates && !wants_triangle) break;
      if (panel_.is_at_work()) multiply_by_panel(col);
      work_.group.sync();
      if (work_.warp() == 0) solve_for_multiples(col, tau);
      work_.group.sync();
      if (!updates) continue;
      panel_.load(col);
      panel_.each([&](int r, int i) {
        BATCHLA_UNROLL
        for (int k = 0; k < kPanelWidth && r == 0; ++k) {
          panel_.x[r][k] = reflector_entry(panel_.x[r][k], i, top + k);
        }
      });
      panel_.update_after(col, partial(0), [&](int r) {
        return panel_.row(r) >= top && panel_.row(r) < work_.rows();
      });
    }
    work_.group.sync();
  }

  // After `run`, an element of S.
  BATCHLA_INLINE T triangle(int i, int j) const {
    return j <= i && first_ + i >= work_.margin && first_ + i < work_.steps() ? work_.corner()(i, j)
                                                                              : T(0);
  }

 private:
  // A warp's sums are for the pivot column at that warp's own scale.
  struct Sums {
    Row products;
    int largest;  // Its leading bits.
  };

  static BATCHLA_INLINE int bits_of(Real x) { return (leading_bits(x) & 0x7fffffff) | !is_zero(x); }

  // Each warp's part of the product with a panel. The first then takes the multiples.
  BATCHLA_INLINE Rows<T, S> partial(int warp) const { return {work_.stages(warp)}; }

  // With the rows below the diagonal of the pivot column. Each quad of lanes gets one column's.
  BATCHLA_INLINE void post_products(int step) const {
    const auto below = [&](int r, int i) { return r > 0 || i > step ? panel_.x[r][0] : T(0); };
    Real own = 0;
    panel_.each([&](int r, int i) { own = maximum(own, largest_part(below(r, i))); });
    const int largest = work_.group.maximum(bits_of(own));
    const Real scale = binade(from_leading_bits<Real>(largest)).scale;
    T products[kPanelWidth] = {};
    panel_.each([&](int r, int i) {
      const T x = below(r, i) * scale;
      BATCHLA_UNROLL
      for (int j = 0; j < kPanelWidth; ++j) {
        products[j] = plus_inner(products[j], x, j == 0 ? x : panel_.x[r][j]);
      }
    });
    const T total = work_.group.reduce_in_parts(products, [](T p, T q) { return p + q; });
    Sums& sums = panel_.template message<Sums>(step, work_.warp());
    if (panel_.lane % kParts == 0) sums.products[panel_.lane / kParts] = total;
    if (panel_.lane == 0) sums.largest = largest;
    if (panel_.row(0) == step) panel_.template message<Row>(step, S.warps) = panel_.x[0];
  }

  // The pivot column is the panel's first. It leaves for the strip, and the others move up, so that
  // all steps share one copy of the code.
  BATCHLA_INLINE void reflect(int step, T& tau) {
    const Group<S> group = work_.group;
    post_products(step);
    group.sync_anywhere();
    const int own = panel_.lane / kParts, warps = panel_.warps_at_work();
    const auto of_warp = [&](int warp) -> const Sums& {
      return panel_.template message<Sums>(step, warp);
    };
    const int largest = S.warps == 1
                            ? of_warp(0).largest
                            : group.maximum(of_warp(smaller(panel_.lane, warps - 1)).largest);
    const Row& top = panel_.template message<Row>(step, S.warps);
    T product = T(0);
    const Reflector<T> h({top[0], from_leading_bits<Real>(largest)}, [&](Real scale) {
      BATCHLA_UNROLL
      for (int first = 0; first < S.warps; first += kParts) {
        const int warp = first + panel_.lane % kParts;
        if (warp >= warps) continue;
        const Real ratio = scale * binade(from_leading_bits<Real>(of_warp(warp).largest)).unit;
        product =
            plus_multiple(product, of_warp(warp).products[own], own == 0 ? ratio * ratio : ratio);
      }
      product = group.template sum<kParts>(product);
      return group.broadcast(real_part(product), 0);
    });
    const T multiple =
        conjugate(h.tau) * (top[own] + conjugate(h.tail_of_scaled(conjugate(product))));
    if (work_.warp() == 0 && panel_.lane == 0) tau = h.tau;
    T v[Panel<T, S>::kRows];
    panel_.each([&](int r, int i) {
      const T x = panel_.x[r][0];
      v[r] = r > 0 || i > step ? h.tail(x) : T(i == step);
      if (i < work_.rows())
        work_.strip()(i, step - first_) = r > 0 || i > step ? v[r] : i == step ? T(h.head) : x;
    });
    BATCHLA_UNROLL
    for (int j = 1; j < kPanelWidth; ++j) {
      const T y = group.broadcast(multiple, j * kParts);
      panel_.each([&](int r, int) { panel_.x[r][j - 1] = minus_product(panel_.x[r][j], v[r], y); });
    }
  }

  // The warp's part of V^H times the strip, for the panel's V, made as its transpose.
  BATCHLA_INLINE void multiply_by_panel(int col) const {
    const Rows<T, S> strip = work_.strip();
    const int end = smaller(panel_.first_row() + Panel<T, S>::kWarpRows, work_.rows());
    // Stored factors need only V^H V, and may have anything in R's place.
    const auto entry = [&](int i, int j) {
      return S.flags & kFactored ? reflector_entry(strip(i, j), i, first_ + j) : strip(i, j);
    };
    WarpProduct<T, S, kTile, kPanelWidth> product(panel_.lane);
#pragma unroll 2
    for (int top = panel_.first_row(); top < end; top += kStepTerms) {
      product.add([&](int j, int i) { return Run<T, 2>{entry(top + i, j), entry(top + i + 1, j)}; },
                  [&](int i, int k) {
                    return Run<T, 1>{conjugate(
                        reflector_entry(strip(top + i, col + k), top + i, first_ + col + k))};
                  });
    }
    product.each([&](int j, int k, Run<T, 1> sum) { partial(work_.warp())(k, j) = sum[0]; });
  }

  // A lane adds up one column's inner products. The corner has the transpose of V^H V above its
  // diagonal, and S from there down. So the lanes up to the panel's end make its rows of S, and the
  // others their columns' multiples. Reflectors past the last step take nothing.
  BATCHLA_INLINE void solve_for_multiples(int col, const T* tau) const {
    const Rows<T, S> corner = work_.corner();
    const int j = smaller(panel_.lane, kTile - 1);
    const bool makes_s = j < col + kPanelWidth;
    Row y = {};
#pragma unroll 1
    for (int warp = 0; warp < panel_.warps_at_work(); ++warp) {
      BATCHLA_UNROLL
      for (int k = 0; k < kPanelWidth; ++k) y[k] = y[k] + partial(warp)(k, j);
    }
    if (makes_s && j == panel_.lane) corner.template run<kPanelWidth>(j, col) = y;
    __syncwarp();
    BATCHLA_UNROLL
    for (int k = 0; k < kPanelWidth; ++k) y[k] = makes_s ? T(j == col + k) : y[k];
#pragma unroll 4
    for (int i = work_.margin_in(first_); i < col; ++i) {
      const Row inner = corner.template run<kPanelWidth>(i, col);
      const T earlier = j <= i ? corner(i, j) : T(0);
      BATCHLA_UNROLL
      for (int k = 0; k < kPanelWidth; ++k) y[k] = minus_product(y[k], inner[k], earlier);
    }
    substitute_column<false>(
        y.values, [&](int i, int k) { return corner.from(col, col).at(k, i); },
        [&](int k, T x) {
          const int step = first_ + col + k;
          return select(step < work_.steps(), conjugate(tau[step]) * x, T(0));
        });
    __syncwarp();
    const Rows<T, S> to = makes_s ? corner.from(col) : partial(0);
    BATCHLA_UNROLL
    for (int k = 0; k < kPanelWidth; ++k) {
      if (j == panel_.lane) to(k, j) = y[k];
    }
  }

  const Work& work_;
  const int first_;
  Panel<T, S> panel_{work_, first_};
};

}  // namespace batchla::tiled
