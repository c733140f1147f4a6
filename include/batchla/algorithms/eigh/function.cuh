// X = V diag(f(values)) V^H, in the place of a team's eigenvectors.
//
// An element of the upper triangle needs its own row of V and a later one. So once a panel of rows
// is made, it can take the place of those rows of V.
#pragma once

#include "batchla/algorithms/eigh/team.cuh"
#include "batchla/math/function.hpp"

namespace batchla::team {

// Leaves the upper triangle of V diag(weights) V^H in V's tile.
template <class T, Spec S, class Vectors, class Weights>
BATCHLA_INLINE void recompose(Group<S> group, const Vectors& v, const Weights& weights) {
  constexpr int kN = S.cols, kLayers = Layers<S>::kCount;
  constexpr int kPanel = kLayers * sizeof(T) <= 16 ? 8 : 4;
  BATCHLA_UNROLL
  for (int layers = kLayers; layers > 0; --layers) {
    const auto each_layer = [&](auto visit) {
      Layers<S>::each(group, [&](int r, int j) {
        if (r < layers) visit(r, j);
      });
    };
    // The first panel that needs no more than so many layers.
    const auto first = [](int count) {
      return ceil_div(Layers<S>::first_row(count), kPanel) * kPanel;
    };
#pragma unroll 1
    for (int top = first(layers); top < smaller(first(layers - 1), kN); top += kPanel) {
      T sums[kLayers][kPanel] = {};
#pragma unroll 4
      for (int k = 0; k < kN; ++k) {
        T rows[kPanel];
        BATCHLA_UNROLL
        for (int i = 0; i < kPanel; ++i)
          rows[i] = v(kN % kPanel ? smaller(top + i, kN - 1) : top + i, k);
        each_layer([&](int r, int j) {
          const T own = v(larger(j, 0), k) * weights(k);
          BATCHLA_UNROLL
          for (int i = 0; i < kPanel; ++i) sums[r][i] = plus_inner(sums[r][i], own, rows[i]);
        });
      }
      group.sync();
      each_layer([&](int r, int j) {
        BATCHLA_UNROLL
        for (int i = 0; i < kPanel; ++i) {
          if (top + i <= j) v(top + i, j) = sums[r][i];
        }
      });
      group.sync();
    }
  }
}

// As `eigh`, but calls `finish(info, entry)`, where `entry(i, j)` is the function's matrix.
template <class T, Spec S, class Finish>
BATCHLA_INLINE void hermitian_function(Group<S> group, bool wanted, RealFunction<RealOf<T>> f,
                                       Finish finish) {
  using Real = RealOf<T>;
  constexpr int kN = S.cols;
  constexpr gpu::EighLayout kLayout{S};
  eigh<T, S>(group, wanted, [&](int info, auto column, auto value, auto v) {
    const gpu::Tile<Real, S, kN, 1> weights{group, kLayout.tau};
    const Real largest = larger(-value(column(0)), value(column(kN - 1)));
    bool admitted = true;
    group.deal(kN, [&](int k) {
      admitted &= f.admits(value(k), largest, kN);
      weights(k) = f(value(k));
    });
    if (!group.all(admitted) && info == 0) info = outside_domain(kN);
    recompose<T, S>(group, v, weights);
    finish(info, [&](int i, int j) {
      const T x = v(smaller(i, j), larger(i, j));
      return i == j ? T(real_part(x)) : conjugate_if(i > j, x);
    });
  });
}

}  // namespace batchla::team
