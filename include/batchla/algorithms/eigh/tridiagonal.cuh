// A = Q T Q^H for a Hermitian A and a real tridiagonal T, by Householder's reflectors.
//
// Both triangles are in the team's tile, scaled so that no square overflows. Each thread updates
// whole rows, and later forms whole columns of Q, which ends up in the same tile.
//
// A thread keeps a *window* on its rows in registers: the first `width` columns of the corner that
// is left. Each update writes its result one register on, so the window slides with the corner, and
// all steps share one copy of the code. Columns beyond the window are updated in the tile.
#pragma once

#include "batchla/algorithms/eigh/layers.cuh"
#include "batchla/math/reflector.hpp"

namespace batchla::team {

// A row of the tridiagonal matrix: its diagonal element, and the one to the right of that.
template <class Real>
struct alignas(2 * sizeof(Real)) Band {
  Real diagonal, right;
};

template <class T, Spec S>
class Tridiagonal {
  using Real = RealOf<T>;
  using Rows = Layers<S>;
  static constexpr int kN = S.cols, kWindow = smaller(S.width, kN - 1);
  static_assert(S.splits == Rows::kMembers);
  static constexpr gpu::EighLayout kLayout{S};
  using Window = T[Rows::kCount][kWindow];

  Group<S> group_;

 public:
  gpu::Tile<T, S, kN, kN> a{group_, kLayout.matrix};
  gpu::Subgroups<S> subgroups{group_, kLayout.reductions};

  BATCHLA_INLINE explicit Tridiagonal(Group<S> group) : group_(group) {}

  // Takes both triangles. Leaves the bands in the diagonal and above it, and the reflectors below.
  BATCHLA_INLINE void reduce() {
    Window window;
    each_in_window([&](int r, int i, int p) { window[r][p] = a(larger(i, 0), 1 + p); });
    group_.sync();
    reduce_from<Rows::kCount>(window);
  }

  BATCHLA_INLINE Band<Real> band(int i) const {
    return {real_part(a(i, i)), i + 1 < kN ? real_part(a(i, i + 1)) : 0};
  }

  // Overwrites the tile with the product of the reflectors, from the last to the first.
  BATCHLA_INLINE void form_q() const {
    Window window = {};
    group_.deal(kN, [&](int p) { vector(0)[p] = vector(1)[p] = T(0); });
    group_.sync();
    extend_from<1>(window);
    group_.sync();
    each_in_window([&](int r, int j, int p) {
      if (j > 0) a(1 + p, j) = window[r][p];
    });
    group_.deal(kN, [&](int i) { a(i, 0) = a(0, i) = T(i == 0); });
    group_.sync();
  }

 private:
  // From which on so many layers hold all the rows below it.
  static BATCHLA_INLINE constexpr int first_step(int layers) {
    return larger(Rows::first_row(layers) - 1, 0);
  }

  // Whether the corner can be wider than the window while so many layers are at work.
  static BATCHLA_INLINE constexpr bool overflows(int layers) {
    return kN - 1 - first_step(layers) > kWindow;
  }

  // It starts with the corner, and has zeros after that.
  BATCHLA_INLINE Line<T, S> vector(int which) const {
    return {group_, which * kLayout.vector_bytes};
  }

  template <class Visit>
  BATCHLA_INLINE void each_in_window(Visit visit) const {
    Rows::each(group_, [&](int r, int i) {
      BATCHLA_UNROLL
      for (int p = 0; p < kWindow; ++p) visit(r, i, p);
    });
  }

  // Calls `visit(layer, its row, whether that is below k)`. A missing row stands in as row 0.
  template <int Count, class Visit>
  BATCHLA_INLINE void each_layer(int k, Visit visit) const {
    Rows::template each<Count>(group_, [&](int r, int i) { visit(r, larger(i, 0), i > k); });
  }

  // Calls `visit(layer, place)` for the window's first `length` places, and perhaps a few more.
  template <int Count, bool Backwards = false, class Visit>
  static BATCHLA_INLINE void each_live(int length, Visit visit) {
    constexpr int kEnd = smaller(kWindow, Count * Rows::kMembers);
    constexpr int kRun = larger<int>((Count == 1 ? 64 : 32) / sizeof(T), 4);
    each_place<kEnd, kRun, Backwards>(
        [&](int first, int) { return first <= (Count - 1) * Rows::kMembers || first < length; },
        [&](int p) {
          BATCHLA_UNROLL
          for (int r = 0; r < Count; ++r) visit(r, p);
        });
  }

  // Sets each layer's sum of `term(sum, layer, place)`. Few layers have several chains each.
  template <int Count, class Term>
  static BATCHLA_INLINE void sum_live(int length, T (&sums)[Count], Term term) {
    constexpr int kChains = ceil_div(Traits<T>::kComplex ? 2 : 4, Count);
    T chains[Count][kChains] = {};
    each_live<Count>(
        length, [&](int r, int p) { chains[r][p % kChains] = term(chains[r][p % kChains], r, p); });
    BATCHLA_UNROLL
    for (int e = 0; e < Count * kChains; ++e) {
      const T x = chains[e / kChains][e % kChains];
      sums[e / kChains] = e % kChains ? sums[e / kChains] + x : x;
    }
  }

  template <int Count, class Load, class Store>
  static BATCHLA_INLINE void update_from(int first, Load load, Store store) {
    constexpr int kDepth = larger<int>(smaller<int>(32 / (Count * sizeof(T)), 4), 2);
    in_batches<T[Count], kDepth>(first, kN, load, store);
  }

  template <int Count>
  BATCHLA_INLINE void reduce_from(Window& window) {
#pragma unroll 1
    for (int k = first_step(Count); k < first_step(Count - 1); ++k) {
      reflect_both_sides<Count>(k, window);
    }
    if constexpr (Count > 1) reduce_from<Count - 1>(window);
  }

  // With w = tau A v - (|tau|^2 v^H A v / 2) v, the corner loses v w^H + w v^H. The window starts
  // at column k + 1, which then leaves it for the tile.
  template <int Count>
  BATCHLA_INLINE void reflect_both_sides(int k, Window& window) {
    const int length = kN - 1 - k;
    const Line<T, S> all_v = vector(0), all_w = vector(1);
    const auto share = [&](Line<T, S> line, const T* x) {
      each_layer<Count>(k, [&](int r, int i, bool below) {
        if (below) line[i - k - 1] = x[r];
      });
      if (group_.member() == 0) line[length] = T(0);
      group_.sync();
    };
    T v[Count], w[Count] = {};
    each_layer<Count>(k + 1, [&](int r, int i, bool below) { v[r] = below ? a(i, k) : T(0); });
    const auto each = [&](auto visit) {
      each_layer<Count>(k, [&](int r, int, bool) { visit(v[r]); });
    };
    const Reflector<T> h(a(k + 1, k), each, subgroups);
    bool is_at_work = Count > 1;
    each_layer<Count>(k, [&](int r, int i, bool below) {
      v[r] = i == k + 1 ? T(1) : h.tail(v[r]);
      is_at_work |= below;
      if (i > k + 1) a(i, k) = v[r];
    });
    if (group_.member() == 0) a(k, k + 1) = h.head, tau_(k) = h.tau;
    share(all_v, v);

    if (is_at_work) {
      sum_live(length, w,
               [&](T sum, int r, int p) { return plus_product(sum, window[r][p], all_v.at(p)); });
#pragma unroll 4
      for (int p = kWindow; overflows(Count) && p < length; ++p) {
        each_layer<Count>(k, [&](int r, int i, bool below) {
          if (below) w[r] = plus_product(w[r], a(i, k + 1 + p), all_v[p]);
        });
      }
    }
    T form = T(0);
    each_layer<Count>(k, [&](int r, int, bool) { form = plus_inner(form, v[r], w[r]); });
    const Real half = subgroups.total(real_part(form)) * plus_square(Real(0), h.tau) * Real(0.5);
    each_layer<Count>(
        k, [&](int r, int, bool below) { w[r] = below ? w[r] * h.tau - v[r] * half : T(0); });
    share(all_w, w);

    if (is_at_work) {
      const auto updated = [&](T x, int r, T other_v, T other_w) {
        return minus_product(minus_product(x, v[r], conjugate(other_w)), w[r], conjugate(other_v));
      };
      T leaving[Count];
      each_live<Count>(length, [&](int r, int p) {
        (p ? window[r][p - 1] : leaving[r]) = updated(window[r][p], r, all_v.at(p), all_w.at(p));
      });
      if constexpr (overflows(Count)) {
        update_from<Count>(
            k + 1 + kWindow,
            [&](int j, T* x) {
              each_layer<Count>(k, [&](int r, int i, bool below) {
                if (below) x[r] = updated(a(i, j), r, all_v[j - k - 1], all_w[j - k - 1]);
              });
            },
            [&](int j, const T* x) {
              each_layer<Count>(k, [&](int r, int i, bool below) {
                if (below) a(i, j) = x[r];
              });
            });
      }
      each_layer<Count>(k, [&](int r, int i, bool below) {
        if (below) a(i, k + 1) = leaving[r];
        if (overflows(Count) && below && kWindow < length)
          window[r][kWindow - 1] = a(i, k + 1 + kWindow);
      });
    }
    group_.sync();
  }

  template <int Count>
  BATCHLA_INLINE void extend_from(Window& window) const {
#pragma unroll 1
    for (int k = first_step(Count - 1) - 1; k >= first_step(Count); --k) extend_q<Count>(k, window);
    if constexpr (Count < Rows::kCount) extend_from<Count + 1>(window);
  }

  // The window has the later reflectors' product from row k + 2 on. This adds a row and a column.
  template <int Count>
  BATCHLA_INLINE void extend_q(int k, Window& window) const {
    const int length = kN - 2 - k;
    const Line<T, S> v = vector(k % 2);
    bool is_at_work = Count > 1;
    each_layer<Count>(k, [&](int, int i, bool live) {
      if (i > k + 1) v[i - k - 2] = a(i, k);
      if (live && kWindow < kN - 1) a(i, k) = T(0);
      is_at_work |= live;
    });
    group_.sync();
    if (!is_at_work) return;

    T sums[Count];
    sum_live(length, sums,
             [&](T sum, int r, int p) { return plus_inner(sum, v.at(p), window[r][p]); });
#pragma unroll 4
    for (int p = kWindow; overflows(Count) && p < length; ++p) {
      each_layer<Count>(k, [&](int r, int j, bool live) {
        if (live) sums[r] = plus_inner(sums[r], v[p], a(k + 2 + p, j));
      });
    }
    const T tau = tau_(k);
    each_layer<Count>(k, [&](int r, int j, bool) { sums[r] = j == k + 1 ? tau : sums[r] * tau; });
    if constexpr (overflows(Count)) {
      each_layer<Count>(k, [&](int r, int j, bool live) {
        if (live && kWindow <= length) a(k + 1 + kWindow, j) = window[r][kWindow - 1];
      });
      update_from<Count>(
          k + 1 + kWindow,
          [&](int i, T* x) {
            each_layer<Count>(k, [&](int r, int j, bool live) {
              if (live) x[r] = minus_product(a(i, j), v[i - k - 2], sums[r]);
            });
          },
          [&](int i, const T* x) {
            each_layer<Count>(k, [&](int r, int j, bool live) {
              if (live) a(i, j) = x[r];
            });
          });
    }
    each_live<Count, true>(length, [&](int r, int p) {
      if (p + 1 < kWindow) window[r][p + 1] = minus_product(window[r][p], v.at(p), sums[r]);
    });
    each_layer<Count>(k, [&](int r, int j, bool) { window[r][0] = T(j == k + 1) - sums[r]; });
  }

  gpu::Tile<T, S, kN, 1> tau_{group_, kLayout.tau};
};

}  // namespace batchla::team
