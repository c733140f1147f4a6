// One block or several, as the workers of an algebra in memory. See memory.hpp.
#pragma once

#include "batchla/algorithms/polynomial/blocking.cuh"
#include "batchla/simt/cooperative.cuh"
#include "batchla/simt/subgroups.cuh"

namespace batchla::gpu {

// Outside a product, an element always belongs to the same thread: a warp takes a row.
template <class T, Spec S>
class BlockWorkers {
  using At = polynomial::At;
  using Real = RealOf<T>;
  using Blocks = CooperatingBlocks<S>;
  static constexpr int kTile = S.cols, kDepth = S.width, kThreads = S.threads();
  static constexpr BlockAlgebraLayout kLayout{S};

 public:
  BATCHLA_INLINE BlockWorkers(Group<S> group, const Call& call)
      : group_(group), blocks_(group, call), n_(call.operands[kA].rows) {}

  BATCHLA_INLINE bool leads() const { return group_.thread() == 0 && Blocks::rank() == 0; }

  BATCHLA_INLINE void sync() const {
    __syncthreads();
    blocks_.any(false);
  }

  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    each_row([&](int i) {
#pragma unroll 4
      for (int j = group_.lane(); j < n_; j += kWarp) visit(place(i, j));
    });
  }

  template <class Visit>
  BATCHLA_INLINE void each_diagonal(Visit visit) const {
    each_row([&](int i) {
      if (i % kWarp == group_.lane()) visit(place(i, i));
    });
  }

  // Calls `put(at, entry(at))`, with several entries' loads in flight together.
  template <class Entry, class Put>
  BATCHLA_INLINE void copy(Entry entry, Put put) const {
    constexpr int kHeld = 4;
    each_row([&](int i) {
#pragma unroll 1
      for (int first = group_.lane(); first < n_; first += kHeld * kWarp) {
        T held[kHeld];
        const auto each_held = [&](auto visit) {
          BATCHLA_UNROLL
          for (int e = 0; e < kHeld; ++e) {
            if (first + e * kWarp < n_) visit(held[e], place(i, first + e * kWarp));
          }
        };
        each_held([&](T& x, At at) { x = entry(at); });
        each_held([&](T x, At at) { put(at, x); });
      }
    });
  }

  template <class Term>
  BATCHLA_INLINE Real sum(Term term) {
    Real own = 0;
    each([&](At at) { own += term(at); });
    return blocks_.total(subgroups_.template total<kThreads>(own));
  }

  template <class Term>
  BATCHLA_INLINE Real largest(Term term) {
    Real own = 0;
    each([&](At at) { own = maximum<Real>(own, term(at)); });
    return blocks_.largest(subgroups_.template largest<kThreads>(own));
  }

  BATCHLA_INLINE void add_product(T* x, const T* left, bool is_adjoint, const T* right) const {
    sync();
    add_tiles(group_, n_, x, left, is_adjoint, right);
    sync();
  }

 private:
  BATCHLA_INLINE At place(int i, int j) const { return {i * n_ + j, i, j, i == j}; }

  template <class Visit>
  BATCHLA_INLINE void each_row(Visit visit) const {
    const int warps = Blocks::size() * S.warps;
#pragma unroll 1
    for (int i = Blocks::rank() * S.warps + group_.warp(); i < n_; i += warps) visit(i);
  }

  // Some terms of one factor, on their way from memory to shared memory.
  struct Slab {
    T held[kTile * kDepth / kThreads];

    // Calls `visit(element, term, index)`, with neighbouring threads on neighbours in memory.
    template <class Visit>
    BATCHLA_INLINE void each(Group<S> group, bool terms_are_rows, Visit visit) {
      BATCHLA_UNROLL
      for (unsigned h = 0; h < sizeof(held) / sizeof(T); ++h) {
        const unsigned e = h * kThreads + group.thread();
        visit(held[h], terms_are_rows ? e / kTile : e % kDepth,
              terms_are_rows ? e % kTile : e / kDepth);
      }
    }

    BATCHLA_INLINE void fetch(Group<S> group, bool terms_are_rows, const T* from, int n,
                              int first_term, int first) {
      each(group, terms_are_rows, [&](T& x, int k, int i) {
        k += first_term, i += first;
        x = k < n && i < n ? from[terms_are_rows ? k * n + i : i * n + k] : T(0);
      });
    }
  };

  // Not inlined, since an algorithm has many products.
  static __device__ __noinline__ void add_tiles(Group<S> group, int n, T* x, const T* left,
                                                bool is_adjoint, const T* right) {
    const SharedFactor<T, S> columns(group.template shared<T>(kLayout.left)),
        rows(group.template shared<T>(kLayout.right));
    const int across = ceil_div(n, kTile);
#pragma unroll 1
    for (int tile = Blocks::rank(); tile < across * across; tile += Blocks::size()) {
      const int top = tile / across * kTile, first = tile % across * kTile;
      Slab of_left, of_right;
      const auto fetch = [&](int k) {
        of_left.fetch(group, is_adjoint, left, n, k, top);
        of_right.fetch(group, true, right, n, k, first);
      };
      OwnBlock<T, S> sums = {};
      fetch(0);
#pragma unroll 1
      for (int k = 0; k < n; k += kDepth) {
        __syncthreads();
        of_left.each(group, is_adjoint,
                     [&](T y, int l, int i) { columns(l, i) = conjugate_if(is_adjoint, y); });
        of_right.each(group, true, [&](T y, int l, int j) { rows(l, j) = y; });
        __syncthreads();
        fetch(k + kDepth);
        sums.template add_product<kDepth>(group, columns, rows);
      }
      const auto each_in_matrix = [&](auto visit) {
        sums.each(group, [&](At at) {
          if (top + at.i < n && first + at.j < n)
            visit(sums[at], x[(top + at.i) * n + first + at.j]);
        });
      };
      each_in_matrix([](T& sum, const T& old) { sum = sum + old; });
      each_in_matrix([](T sum, T& old) { old = sum; });
    }
  }

  const Group<S> group_;
  const Blocks blocks_;
  const int n_;
  Subgroups<S> subgroups_{group_, kLayout.reductions};
};

}  // namespace batchla::gpu
