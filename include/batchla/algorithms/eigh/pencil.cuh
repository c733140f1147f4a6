// Turns a team's A v = w B v into a standard problem, for L^-1 A L^-H with B = L L^H.
//
// One tile holds both matrices: A's lower triangle, and B's above the diagonal. Each step makes a
// column of L, and applies it to both sides of A, as LAPACK's hegs2 does. A second tile would slow
// the iteration, so L^H then waits in the memory of the result.
#pragma once

#include "batchla/algorithms/eigh/team.cuh"

namespace batchla::team {

template <class T, Spec S>
class Pencil {
  using Real = RealOf<T>;
  using Rows = Layers<S>;
  static constexpr int kN = S.cols, kLayers = Rows::kCount;
  static constexpr gpu::EighLayout kLayout{S};

 public:
  // What Cholesky's factorization of B found.
  int info = 0;

  // Takes B from the lower triangle of the tile, which is then free for A.
  BATCHLA_INLINE explicit Pencil(Group<S> group) : group_(group) {
    FiniteProbe<Real> probe;
    group.deal(kN, [&](int i) {
#pragma unroll 2
      for (int j = 0; j <= i; ++j) {
        const T x = entry_of<T>(S.flags, i, j, [&] { return a_(i, j); });
        probe.show(x);
        j < i ? a_(j, i) = conjugate(x) : diagonal_(i) = x;
      }
    });
    if (!group.all(probe.all_finite())) info = kNotFinite;
  }

  // Leaves the standard problem's lower triangle in the tile, in the form that `eigh` reads.
  BATCHLA_INLINE void reduce() {
    if constexpr (S.flags & kConjugate) conjugate_lower();
    reduce_from<kLayers>();
    if constexpr (S.flags & kConjugate) conjugate_lower();
  }

  // Keeps L^H, with the reciprocals of its diagonal.
  BATCHLA_INLINE void park(Strided<T> factor, bool wanted) const {
    group_.deal(wanted ? kN : 0, [&](int j) {
#pragma unroll 4
      for (int i = 0; i < j; ++i) factor(i, j) = a_(i, j);
      factor(j, j) = diagonal_(j);
    });
    group_.sync();
  }

  // Multiplies the tile by L^-H, from the last row up. Each row of L^H is read a step ahead.
  BATCHLA_INLINE void transform(Strided<T> factor, bool wanted) const {
    constexpr int kStride = S.row_stride(kN);
    const T *const row = &diagonal_(0), *columns[kLayers];
    each_layer<kLayers>([&](int r, int j) { columns[r] = &a_(0, larger(j, 0)); });
    T ahead[kLayers];
    const auto fetch = [&](int i) {
      each_layer<kLayers>(
          [&](int r, int j) { ahead[r] = wanted && i >= 0 && j >= i ? factor(i, j) : T(0); });
    };
    fetch(kN - 1);
#pragma unroll 1
    for (int i = kN - 1; i >= 0; --i) {
      T sums[kLayers], others[kLayers] = {};  // Two chains, which take the terms in turn.
      each_layer<kLayers>([&](int r, int j) {
        if (j >= 0) diagonal_(j) = ahead[r];
      });
      group_.sync();
      fetch(i - 1);
      each_layer<kLayers>([&](int r, int) { sums[r] = columns[r][i * kStride]; });
      in_batches<T[kLayers + 1], kLayers * sizeof(T) <= 16 ? 8 : 4>(
          i + 1, kN,
          [&](int l, T* x) {
            x[kLayers] = row[l];
            each_layer<kLayers>([&](int r, int) { x[r] = columns[r][l * kStride]; });
          },
          [&](int, const T* x) {
            each_layer<kLayers>([&](int r, int) {
              const T sum = minus_product(sums[r], x[kLayers], x[r]);
              sums[r] = others[r], others[r] = sum;
            });
          });
      const Real inverse = real_part(diagonal_(i));
      group_.sync();
      each_layer<kLayers>([&](int r, int j) {
        if (j >= 0) a_(i, j) = (sums[r] + others[r]) * inverse;
      });
    }
    group_.sync();
  }

 private:
  // The conjugates of a step's column of L and of A, or before the step's own place, A's row.
  struct alignas(smaller<int>(2 * sizeof(T), gpu::kAlignment)) Pair {
    T l, v;
  };

  template <int Count, class Visit>
  BATCHLA_INLINE void each_layer(Visit visit) const {
    Rows::template each<Count>(group_, visit);
  }

  BATCHLA_INLINE void conjugate_lower() const {
    group_.deal(kN, [&](int i) {
      for (int j = 0; j < i; ++j) a_(i, j) = conjugate(a_(i, j));
    });
    group_.sync();
  }

  template <int Count>
  BATCHLA_INLINE void reduce_from() {
#pragma unroll 1
    for (int k = Rows::first_row(Count); k < Rows::first_row(Count - 1); ++k) step<Count>(k);
    if constexpr (Count > 1) reduce_from<Count - 1>();
  }

  // A thread whose row is done reads row k instead, so that no load waits behind a branch.
  template <int Count>
  BATCHLA_INLINE void step(int k) {
    const Real pivot = real_part(diagonal_(k));
    if (info == 0 && !(pivot > 0)) info = k + 1;
    const Root<Real> root(pivot);
    const Real corner = root.divide(root.divide(real_part(a_(k, k))));
    T *rows[Count], l[Count], v[Count], pivots[Count];
    each_layer<Count>([&](int r, int i) {
      rows[r] = &a_(larger(i, k), 0);
      l[r] = conjugate(root.divide(a_(k, larger(i, k))));
      v[r] = plus_multiple(root.divide(rows[r][k]), l[r], corner * Real(-0.5));
      pivots[r] = real_part(minus_product(diagonal_(larger(i, k)), l[r], conjugate(l[r])));
    });
    each_layer<Count>([&](int r, int i) {
      if (i <= k) return;
      a_(k, i) = conjugate(l[r]), diagonal_(i) = pivots[r];
      rows[r][k] = plus_multiple(v[r], l[r], corner * Real(-0.5));
      pairs_[i] = {conjugate(l[r]), conjugate(v[r])};
    });
    group_.deal(k, [&](int j) { pairs_[j].v = a_(k, j) = root.divide(a_(k, j)); });
    group_.sync();
    if (group_.member() == 0) a_(k, k) = corner, diagonal_(k) = root.inverse;

    const auto update = [&](int first, int end, auto load) {
      constexpr int kDepth =
          larger<int>(smaller<int>(128 / (Count * sizeof(T)), kN > 32 ? 8 : 4), 2);
      in_batches<T[Count], kDepth>(first, end, load, [&](int j, const T* x) {
        each_layer<Count>([&](int r, int i) {
          if (i > k) rows[r][j] = x[r];
        });
      });
    };
    update(0, k, [&](int j, T* x) {
      const T above = pairs_[j].v;
      each_layer<Count>([&](int r, int) { x[r] = minus_product(rows[r][j], l[r], above); });
    });
    update(k + 1, kN, [&](int j, T* x) {
      const Pair other = pairs_[j];
      each_layer<Count>([&](int r, int i) {
        const T of_b = minus_product(rows[r][j], select(j <= i, v[r], l[r]), other.l);
        x[r] = select(j <= i, minus_product(of_b, l[r], other.v), of_b);
      });
    });
    group_.sync();
  }

  Group<S> group_;
  gpu::Tile<T, S, kN, kN> a_{group_, kLayout.matrix};
  gpu::Tile<T, S, kN, 1> diagonal_{group_, kLayout.tau};
  Line<Pair, S> pairs_{group_, 0};
};

}  // namespace batchla::team
