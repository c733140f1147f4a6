// A = Q T Q^H for a Hermitian A and a real tridiagonal T, by Householder's reflectors.
//
// Both triangles are in the team's tile, scaled so that no square overflows. Each thread updates
// whole rows. Q is then formed in the same tile.
#pragma once

#include "batchla/algorithms/eigh/layout.hpp"
#include "batchla/math/reflector.hpp"
#include "batchla/simt/norm_scan.cuh"

namespace batchla::team {

// A row of the tridiagonal matrix: its diagonal element, and the one to the right of that.
template <class Real>
struct alignas(2 * sizeof(Real)) Band {
  Real diagonal, right;
};

// Calls `load(i, held)` and `store(i, held)` for each i up to `end`. Several loads come before
// their stores, which the compiler would have to keep in order.
template <class Held, int Depth, class Load, class Store>
BATCHLA_INLINE void in_batches(int first, int end, Load load, Store store) {
#pragma unroll 1
  for (; first + Depth <= end; first += Depth) {
    Held held[Depth];
    BATCHLA_UNROLL
    for (int d = 0; d < Depth; ++d) load(first + d, held[d]);
    BATCHLA_UNROLL
    for (int d = 0; d < Depth; ++d) store(first + d, held[d]);
  }
  if constexpr (Depth > 1) in_batches<Held, larger(Depth / 4, 1)>(first, end, load, store);
}

// A thread has one row, or one column, of each *layer*. They are counted from the matrix's end, so
// that whole layers fall idle as the corner that is left shrinks.
template <class T, Spec S>
class Tridiagonal {
  using G = Group<S>;
  using Real = RealOf<T>;
  static constexpr int kN = S.cols;
  static_assert(S.splits == G::kMembers);
  static constexpr gpu::EighLayout kLayout{S};

  Group<S> group_;

 public:
  static constexpr int kLayers = ceil_div(kN, G::kMembers);

  gpu::Tile<T, S, kN, kN> a{group_, kLayout.matrix};
  gpu::Subgroups<S> subgroups{group_, kLayout.reductions};

  BATCHLA_INLINE explicit Tridiagonal(Group<S> group) : group_(group) {}

  // Negative if the thread has none in that layer.
  BATCHLA_INLINE int own(int layer) const { return kN - 1 - layer * G::kMembers - group_.member(); }

  // Takes both triangles. Leaves the bands in the diagonal and above it, and the reflectors below.
  template <int Layers = kLayers>
  BATCHLA_INLINE void reduce() {
#pragma unroll 1
    for (int k = first_step(Layers); k < first_step(Layers - 1); ++k) reflect_both_sides<Layers>(k);
    if constexpr (Layers > 1) reduce<Layers - 1>();
  }

  BATCHLA_INLINE Band<Real> band(int i) const {
    return {real_part(a(i, i)), i + 1 < kN ? real_part(a(i, i + 1)) : 0};
  }

  // Overwrites the tile with the product of the reflectors, from the last to the first.
  template <int Layers = 1>
  BATCHLA_INLINE void form_q() const {
#pragma unroll 1
    for (int k = first_step(Layers - 1) - 1; k >= first_step(Layers); --k) extend_q<Layers>(k);
    if constexpr (Layers < kLayers) {
      form_q<Layers + 1>();
    } else {
      group_.deal(kN, [&](int i) { a(i, 0) = a(0, i) = T(i == 0); });
      group_.sync();
    }
  }

 private:
  struct alignas(smaller<int>(2 * sizeof(T), gpu::kAlignment)) Pair {
    T v, w;
  };

  // From which on so many layers hold all the rows below it.
  static BATCHLA_INLINE constexpr int first_step(int layers) {
    return larger(kN - 1 - layers * G::kMembers, 0);
  }

  // Calls `visit(layer, its row, whether that is below k)`. A missing row stands in as row 0.
  template <int Layers, class Visit>
  BATCHLA_INLINE void each_layer(int k, Visit visit) const {
    BATCHLA_UNROLL
    for (int r = 0; r < Layers; ++r) visit(r, larger(own(r), 0), own(r) > k);
  }

  template <int Layers, class Load, class Store>
  static BATCHLA_INLINE void update_from(int first, Load load, Store store) {
    constexpr int kDepth = larger<int>(smaller<int>(32 / (Layers * sizeof(T)), 4), 2);
    in_batches<T[Layers], kDepth>(first, kN, load, store);
  }

  // With w = tau A v - (|tau|^2 v^H A v / 2) v, the corner loses v w^H + w v^H.
  template <int Layers>
  BATCHLA_INLINE void reflect_both_sides(int k) {
    T v[Layers], w[Layers];
    each_layer<Layers>(k + 1, [&](int r, int i, bool below) { v[r] = below ? a(i, k) : T(0); });
    const auto each = [&](auto visit) {
      each_layer<Layers>(k, [&](int r, int, bool) { visit(v[r]); });
    };
    const Reflector<T> h(a(k + 1, k), each, subgroups);
    each_layer<Layers>(k, [&](int r, int i, bool below) {
      v[r] = own(r) == k + 1 ? T(1) : h.tail(v[r]);
      w[r] = T(0);
      if (below) pairs_(i).v = v[r];
      if (own(r) > k + 1) a(i, k) = v[r];
    });
    if (group_.member() == 0) a(k, k + 1) = h.head, tau_(k) = h.tau;
    group_.sync();

#pragma unroll 4
    for (int j = k + 1; j < kN; ++j) {
      const T x = -pairs_(j).v;
      each_layer<Layers>(k, [&](int r, int i, bool) { w[r] = minus_product(w[r], a(i, j), x); });
    }
    T form = T(0);
    each_layer<Layers>(k, [&](int r, int, bool) { form = plus_inner(form, v[r], w[r]); });
    const Real half = subgroups.total(real_part(form)) * plus_square(Real(0), h.tau) * Real(0.5);
    each_layer<Layers>(k, [&](int r, int i, bool below) {
      w[r] = w[r] * h.tau - v[r] * half;
      if (below) pairs_(i).w = w[r];
    });
    group_.sync();

    update_from<Layers>(
        k + 1,
        [&](int j, T* x) {
          const Pair other = pairs_(j);
          each_layer<Layers>(k, [&](int r, int i, bool) {
            x[r] = minus_product(minus_product(a(i, j), v[r], conjugate(other.w)), w[r],
                                 conjugate(other.v));
          });
        },
        [&](int j, const T* x) {
          each_layer<Layers>(k, [&](int r, int i, bool below) {
            if (below) a(i, j) = x[r];
          });
        });
    group_.sync();
  }

  // The corner from k + 2 on holds the later reflectors' product. This adds a row and a column.
  template <int Layers>
  BATCHLA_INLINE void extend_q(int k) const {
    const T tau = tau_(k);
    T sums[Layers];
    // An idle thread reads the reflector's own column, which nothing writes.
    const auto each_column = [&](auto visit) {
      each_layer<Layers>(k + 1, [&](int r, int j, bool live) { visit(r, live ? j : k, live); });
    };
    each_column([&](int r, int, bool) { sums[r] = T(0); });
#pragma unroll 4
    for (int i = k + 2; i < kN; ++i) {
      const T v = a(i, k);
      each_column([&](int r, int j, bool) { sums[r] = plus_inner(sums[r], v, a(i, j)); });
    }
    each_column([&](int r, int j, bool live) {
      sums[r] = sums[r] * tau;
      if (live) a(k + 1, j) = -sums[r], a(j, k + 1) = -(tau * a(j, k));
    });
    if (group_.member() == 0) a(k + 1, k + 1) = T(1) - tau;
    update_from<Layers>(
        k + 2,
        [&](int i, T* x) {
          const T v = a(i, k);
          each_column([&](int r, int j, bool) { x[r] = minus_product(a(i, j), v, sums[r]); });
        },
        [&](int i, const T* x) {
          each_column([&](int r, int j, bool live) {
            if (live) a(i, j) = x[r];
          });
        });
    group_.sync();
  }

  gpu::Tile<T, S, kN, 1> tau_{group_, kLayout.tau};
  gpu::Tile<Pair, S, kN, 1> pairs_{group_, kLayout.pairs};
};

}  // namespace batchla::team
