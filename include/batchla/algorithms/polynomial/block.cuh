// One block or several, as the workers of an algebra in memory. See memory.hpp.
#pragma once

#include "batchla/algorithms/polynomial/layout.hpp"
#include "batchla/simt/block_product.cuh"
#include "batchla/simt/cooperative.cuh"
#include "batchla/simt/subgroups.cuh"

namespace batchla::gpu {

// In `copy` and the reductions, an element always belongs to the same thread.
template <class T, Spec S>
class BlockWorkers {
  using At = polynomial::At;
  using Real = RealOf<T>;
  using Blocks = CooperatingBlocks<S>;
  using Product = BlockProduct<T, S>;
  static constexpr int kThreads = S.threads();
  // A block takes a *run* of elements at a time, so that several loads are in flight together.
  static constexpr int kHeld = sizeof(T) <= 8 ? 8 : 4, kRun = kHeld * kThreads;
  static constexpr BlockAlgebraLayout kLayout{S};

 public:
  BATCHLA_INLINE BlockWorkers(Group<S> group, const Call& call)
      : group_(group), call_(call), n_(call.operands[kA].rows) {}

  BATCHLA_INLINE bool leads() const { return group_.thread() == 0 && Blocks::rank() == 0; }

  BATCHLA_INLINE void sync() const {
    __syncthreads();
    over_blocks<false>(0);
  }

  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    deal_to_blocks<S>(group_, n_ * n_, [&](int e) { visit(place(e)); });
  }

  template <class Visit>
  BATCHLA_INLINE void each_diagonal(Visit visit) const {
    deal_to_blocks<S>(group_, n_, [&](int i) { visit(place(i, i)); });
    sync();
  }

  // Calls `put(at, entry(at))`.
  template <class Entry, class Put>
  BATCHLA_INLINE void copy(Entry entry, Put put) const {
#pragma unroll 1
    for (int first = Blocks::rank() * kRun; first < n_ * n_; first += Blocks::size() * kRun) {
      copy_run(
          first, [&](int e) { return e < n_ * n_; }, [&](int e) { return place(e); }, entry, put);
    }
  }

  template <class Term>
  BATCHLA_INLINE Real sum(Term term) {
    Real own = 0;
    copy(term, [&](At, Real x) { own += x; });
    return over_blocks<true>(subgroups_.template total<kThreads>(own));
  }

  template <class Term>
  BATCHLA_INLINE Real largest(Term term) {
    Real own = 0;
    copy(term, [&](At, Real x) { own = maximum(own, x); });
    return over_blocks<false>(subgroups_.template largest<kThreads>(own));
  }

  template <class Finish>
  BATCHLA_INLINE void multiply(T* x, const T* left, bool is_adjoint, const T* right,
                               Finish finish) const {
    const Group<S> group = group_.with_memory_at(kLayout.product);
    const int across = ceil_div(n_, S.cols), tiles = across * ceil_div(n_, S.rows);
    sync();
#pragma unroll 1
    for (int tile = Blocks::rank(); tile < tiles; tile += Blocks::size()) {
      const int top = tile / across * S.rows, side = tile % across * S.cols;
      if (is_adjoint) {
        Product::template make_of_squares<true>(group, n_, left, right, top, side);
      } else {
        Product::template make_of_squares<false>(group, n_, left, right, top, side);
      }
      const auto in_tile = [&](unsigned e) { return place(top + e / S.cols, side + e % S.cols); };
#pragma unroll 1
      for (int first = 0; first < smaller(n_ - top, S.rows) * S.cols; first += kRun) {
        copy_run(
            first, [&](int e) { return in_tile(e).i < n_ && in_tile(e).j < n_; }, in_tile,
            [&](At at) { return finish(at, Product(group)(at.i - top, at.j - side)); },
            [x](At at, T value) { x[at.offset] = value; });
      }
    }
    sync();
  }

 private:
  static_assert(S.rows * S.cols % kRun == 0);

  BATCHLA_INLINE At place(int i, int j) const { return {i * n_ + j, i, j, i == j}; }

  BATCHLA_INLINE At place(int e) const {
    const int i = unsigned(e) / n_, j = e - i * n_;
    return {e, i, j, i == j};
  }

  template <class Exists, class Place, class Entry, class Put>
  BATCHLA_INLINE void copy_run(int first, Exists exists, Place at, Entry entry, Put put) const {
    decltype(entry(At())) held[kHeld];
    const auto each_held = [&](auto visit) {
      BATCHLA_UNROLL
      for (int h = 0; h < kHeld; ++h) {
        const int e = first + group_.thread() + h * kThreads;
        if (exists(e)) visit(held[h], at(e));
      }
    };
    each_held([&](auto& x, At place) { x = entry(place); });
    each_held([&](auto x, At place) { put(place, x); });
  }

  // The total, or the largest, of one value from each block.
  template <bool Total>
  BATCHLA_INLINE Real over_blocks(Real x) const {
    return Blocks::size() == 1 ? x : over_several<Total>(group_, call_, x);
  }

  // Not inlined, since an algorithm has many barriers.
  template <bool Total>
  static __device__ __noinline__ Real over_several(Group<S> group, const Call& call, Real x) {
    return Total ? Blocks(group, call).total(x) : Blocks(group, call).largest(x);
  }

  const Group<S> group_;
  const Call& call_;
  const int n_;
  Subgroups<S> subgroups_{group_, kLayout.reductions};
};

}  // namespace batchla::gpu
