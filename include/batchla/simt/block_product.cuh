// One tile of a product of matrices in global memory, made by a whole block.
//
// Slabs of both factors pass through shared memory, and the next is on its way while one is used.
// Each warp sums its own part of the tile, in the places that the tensor cores give to its lanes.
// Without those, each lane makes its own sums from the same memory.
#pragma once

#include "batchla/simt/block_product_layout.hpp"
#include "batchla/simt/fragment.cuh"

namespace batchla::gpu {

template <class T, Spec S>
class BlockProduct {
  static constexpr BlockProductLayout kLayout{S};
  static constexpr bool kTensor = S.flags & kTensorCores;
  static constexpr int kDepth = kLayout.depth;
  // A warp's part is made of *fragments* of 16 x 8, and a lane has four elements of each.
  static constexpr int kDown = S.rows / kProductWarpsDown / 16;
  static constexpr int kAcross = S.cols / (S.warps / kProductWarpsDown) / 8;
  using Sum = SumOf<S>;
  using Fragment = gpu::Fragment<Sum>;

 public:
  BATCHLA_INLINE explicit BlockProduct(Group<S> group) : group_(group) {}

  // A factor whose rows are A's rows, or B's columns, and whose columns are the terms.
  struct Factor {
    Strided<const T> x;
    int rows;
    bool conjugated;
  };

  // Makes the tile of A B that starts at a row and a column. The flags say that a factor's terms
  // have the longer stride. This is a barrier at both ends.
  template <bool ADownTerms, bool BDownTerms>
  BATCHLA_INLINE void make(Factor a, Factor b, int terms, int top, int left) const {
    sum_tile<ADownTerms, BDownTerms>(a, b, terms, top, left);
  }

  // The same for A B, or A^H B, of packed row-major squares. It is not inlined, since an algorithm
  // has many products.
  template <bool Adjoint>
  static __device__ __noinline__ void make_of_squares(Group<S> group, int n, const T* a, const T* b,
                                                      int top, int left) {
    const auto packed = [n](const T* x) {
      return Strided<const T>{reinterpret_cast<char*>(const_cast<T*>(x)), n * int(sizeof(T)),
                              sizeof(T)};
    };
    BlockProduct(group).make<Adjoint, true>(
        {Adjoint ? packed(a).transposed() : packed(a), n, Adjoint},
        {packed(b).transposed(), n, false}, n, top, left);
  }

  // An element of the tile that was made last.
  BATCHLA_INLINE T& operator()(int i, int j) const {
    return group_.template shared<T>(0)[i * kLayout.tile_stride + j];
  }

 private:
  // Some terms of `Extent` rows of A, or columns of B. It lies as it does in global memory.
  template <int Extent, bool TermsAreRows>
  struct Slab {
    T* values;

    BATCHLA_INLINE T& operator()(int index, int term) const {
      return values[TermsAreRows ? term * (Extent + kLayout.row_padding) + index
                                 : index * (kDepth + kTermPadding) + term];
    }

    // The part that starts there. With this, a thread's other places are constant offsets.
    BATCHLA_INLINE Slab from(int index, int term) const { return {&(*this)(index, term)}; }

    // Past the matrix's end it has zeros.
    BATCHLA_INLINE void fetch(Group<S> group, Factor from, int terms, int first,
                              int first_term) const {
      constexpr int kLength = TermsAreRows ? Extent : kDepth, kRows = S.threads() / kLength;
      const int row = group.thread() / kLength, col = group.thread() % kLength;
      const int top = (TermsAreRows ? first_term : first) + row,
                left = (TermsAreRows ? first : first_term) + col;
      const int height = TermsAreRows ? terms : from.rows, width = TermsAreRows ? from.rows : terms;
      const int rows = left < width ? height - top : 0;
      const Slab own = TermsAreRows ? this->from(col, row) : this->from(row, col);
      Strided<const T> x = (TermsAreRows ? from.x.transposed() : from.x).from(top, left);
      BATCHLA_UNROLL
      for (int i = 0; i < Extent * kDepth / kLength; i += kRows, x = x.from(kRows)) {
        intrinsics::start_copy_or_clear(TermsAreRows ? own(0, i) : own(i, 0), &x(), i < rows);
      }
    }
  };

  using Sums = Fragment[kDown][kAcross];

  // A warp's lanes form eight *quads* of four.
  BATCHLA_INLINE int quad() const { return group_.lane() / 4; }
  BATCHLA_INLINE int in_quad() const { return group_.lane() % 4; }

  BATCHLA_INLINE int first_row() const { return group_.warp() % kProductWarpsDown * kDown * 16; }
  BATCHLA_INLINE int first_col() const { return group_.warp() / kProductWarpsDown * kAcross * 8; }

  // Calls `visit(fragment, element, row, column)`, which count from the lane's first sum.
  template <class Visit>
  static BATCHLA_INLINE void each_sum(Sums& sums, Visit visit) {
    BATCHLA_UNROLL
    for (int e = 0; e < kDown * kAcross * 4; ++e) {
      const int r = e / 4 / kAcross, c = e / 4 % kAcross;
      visit(sums[r][c], e % 4, 16 * r + e % 4 / 2 * 8, 8 * c + e % 2);
    }
  }

  template <bool ADownTerms, bool BDownTerms>
  BATCHLA_INLINE void sum_tile(Factor a, Factor b, int n, int top, int left) const {
    const auto memory = [&](unsigned term, int offset) {
      return group_.template shared<T>(term / kDepth % 2 * kLayout.stage_bytes + offset);
    };
    const auto of_a = [&](int term) { return Slab<S.rows, ADownTerms>{memory(term, 0)}; };
    const auto of_b = [&](int term) {
      return Slab<S.cols, BDownTerms>{memory(term, kLayout.right)};
    };
    const bool is_inside = uniform(top + first_row() < a.rows && left + first_col() < b.rows);
    Sums sums = {};
#pragma unroll 1
    for (int next = 0; next < n + kDepth; next += kDepth) {
      group_.finish_copies();
      if (next < n) {
        of_a(next).fetch(group_, a, n, top, next), of_b(next).fetch(group_, b, n, left, next);
      }
      if (next == 0 || !is_inside) continue;
      const int k = kTensor ? in_quad() : 0, j = kTensor ? quad() : 2 * in_quad();
      const auto x = [&, own = of_a(next - kDepth).from(first_row() + quad(), k)](int i, int k) {
        return cast<Sum>(conjugate_if(a.conjugated, own(i, k)));
      };
      const auto y = [&, own = of_b(next - kDepth).from(first_col() + j, k)](int k, int j) {
        return cast<Sum>(conjugate_if(b.conjugated, own(j, k)));
      };
      if constexpr (kTensor) {
        add_with_tensor_cores(sums, x, y);
      } else {
        add_plainly(sums, x, y);
      }
    }
    group_.sync();
    T* const own = &(*this)(first_row() + quad(), first_col() + 2 * in_quad());
    each_sum(sums, [&](Fragment& sum, int e, int i, int j) {
      own[i * kLayout.tile_stride + j] = cast<T>(sum[e]);
    });
    group_.sync();
  }

  // These two count the factors' rows and columns from the first that the lane reads.
  template <class Left, class Right>
  static BATCHLA_INLINE void add_plainly(Sums& sums, Left x, Right y) {
#pragma unroll 4
    for (int k = 0; k < kDepth; ++k) {
      each_sum(sums, [&](Fragment& sum, int e, int i, int j) {
        sum.set(e, plus_product(sum[e], x(i, k), y(k, j)));
      });
    }
  }

  template <class Left, class Right>
  static BATCHLA_INLINE void add_with_tensor_cores(Sums& sums, Left x, Right y) {
    BATCHLA_UNROLL
    for (int k = 0; k < kDepth; k += 8) {
      Fragment rows[kDown], column;
      BATCHLA_UNROLL
      for (int e = 0; e < kDown * 4; ++e) {
        rows[e / 4].set(e % 4, x(e / 4 * 16 + e % 2 * 8, k + e % 4 / 2 * 4));
      }
      BATCHLA_UNROLL
      for (int c = 0; c < kAcross; ++c) {
        column.set(0, y(k, 8 * c)), column.set(1, y(k + 4, 8 * c));
        BATCHLA_UNROLL
        for (int r = 0; r < kDown; ++r) sums[r][c].add_product(rows[r], column);
      }
    }
  }

  const Group<S> group_;
};

}  // namespace batchla::gpu
