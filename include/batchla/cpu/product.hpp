// X = A B on the host, where either operand may be conjugated. A product's shape alone decides the
// order of its sums, so its bits depend on neither strides nor the batch.
#pragma once

#include <numeric>

#include "batchla/cpu/gathered.hpp"
#include "batchla/cpu/limits.hpp"
#include "batchla/cpu/product_copies.hpp"

namespace batchla::cpu {

// For the smallest, whose rows would fill little of a vector: one matrix in each lane.
template <class T, class Rows, class Terms, class Cols>
BATCHLA_INLINE void multiply_lanes(const Call& call, int64 first, Rows m, Terms n, Cols k) {
  using Vector = Packed<T>;
  const LaneOperands<Pack<RealOf<T>>> operands{call, first};
  const auto load = [&](int slot, auto& matrix) {
    operands.values(slot).load_all(matrix);
    if (call.operands[slot].layout_flags)
      matrix.each([](Vector& x, int, int) { x = conjugate(x); });
  };
  lane::Matrix<Vector, Rows, Terms> a(m, n);
  lane::Matrix<Vector, Terms, Cols> b(n, k);
  lane::Matrix<Vector, Rows, Cols> x(m, k);
  load(kA, a), load(kB, b);
  x.each([&](Vector& result, int i, int j) {
    Vector sum(0);
    for (int l = 0; l < n; ++l) sum = plus_product(sum, a(i, l), b(l, j));
    result = sum;
  });
  operands.values(kX).store_rows(x, m);
  operands.report(0);
}

// X^T = B^T A^T
inline Call transposed_product(Call call) {
  std::swap(call.operands[kA], call.operands[kB]);
  for (Operand* x : {call.operands + kA, call.operands + kB, call.operands + kX}) {
    std::swap(x->rows, x->cols), std::swap(x->row_stride, x->col_stride);
  }
  return call;
}

template <class T>
void multiply_numbers(const Call& call) {
  for (int64 i = 0; i < call.count; ++i) {
    const auto factor = [&](int slot) {
      const T x = call.matrix<T>(slot, i)();
      return conjugate_if(call.operands[slot].layout_flags, x);
    };
    call.matrix<T>(kX, i)() = plus_product(T(0), factor(kA), factor(kB));
    call.report(i, 0);
  }
}

// Cuts each product into panels of columns, and those into blocks. It copies an operand only
// where the blocks cannot work on it in place.
template <class T>
class BlockedProduct {
  using Blocks = ProductBlocks<T>;
  using Copies = ProductCopies<T>;
  using Vector = Pack<RealOf<T>>;
  static constexpr int kElements = Blocks::kElements, kBand = Copies::kBand;
  static constexpr int kMostWidth = larger(Blocks::kWidest, Blocks::kMostDots);
  static constexpr int kPage = 4096, kCacheWays = 8;
  static constexpr int kSmallB = 512;  // In vectors. Such a B stays in the first cache.

  // Which of the blocks' kernels takes the sums. The last three give the same bits.
  enum Sums { kByRows, kByDots, kByTurnedDots, kByPartialRows };

 public:
  static void run(const Call& call) {
    const Operand& a = call.operands[kA];
    const int cols = call.operands[kX].cols, terms = a.cols;
    // To add up a vector's elements costs about as much as three terms.
    const bool dots_cost_less = cols * (vectors_for(terms) + 3) < terms * vectors_for(cols);
    Sums sums = cols <= Blocks::kMostDots && dots_cost_less ? kByDots : kByRows;
    if (sums == kByDots && a.col_stride != sizeof(T) && a.row_stride == sizeof(T)) {
      sums = a.rows > kElements ? kByPartialRows : kByTurnedDots;
    }
    // By rows, a long column would use one element of each vector.
    const bool is_long_column = sums == kByRows && cols == 1 && a.rows > Blocks::kHighest;
    const bool transposes = sums == kByPartialRows || is_long_column;
    BlockedProduct(transposes ? transposed_product(call) : call, sums).multiply_batch();
  }

 private:
  BlockedProduct(const Call& call, Sums sums)
      : call_(call),
        sums_(sums),
        by_dots_(sums == kByDots || sums == kByTurnedDots),
        rows_(call.operands[kX].rows),
        cols_(call.operands[kX].cols),
        terms_(call.operands[kA].cols) {
    plan_copies();
    plan_blocks();
    plan_lookahead();
  }

  void plan_copies() {
    const Operand &a = call_.operands[kA], &b = call_.operands[kB], &x = call_.operands[kX];
    packs_a_ = sums_ == kByDots && a.col_stride != sizeof(T);
    if (by_dots_) {
      packs_b_ = sums_ == kByDots && b.row_stride != sizeof(T);
    } else {
      // Too many rows at one place in their pages would evict each other from the first cache.
      const bool collides = terms_ * std::gcd(b.row_stride, kPage) > kCacheWays * kPage;
      packs_b_ = (collides && rows_ > kBand) || (cols_ > 1 && b.col_stride != sizeof(T));
    }
    packs_b_ |= is_conjugated(kB);
    scatters_ = sums_ != kByTurnedDots && cols_ > 1 && x.col_stride != sizeof(T);
  }

  void plan_blocks() {
    const bool takes_all_b = !by_dots_ && !scatters_ && terms_ * vectors_for(cols_) <= kSmallB;
    const bool is_one_row = rows_ == 1 && (takes_all_b || !(packs_b_ || scatters_));
    const int widest = is_one_row ? Blocks::kWidestRow : Blocks::kWidest;
    panel_ = by_dots_ ? cols_ : even_share(vectors_for(cols_), widest) * kElements;
    height_ = sums_ == kByTurnedDots
                  ? rows_
                  : even_share(rows_, Blocks::highest(by_dots_, width_of(panel_)));
    goes_across_ = takes_all_b && ceil_div(cols_, panel_) > ceil_div(rows_, height_);
  }

  // The part that takes the most time looks ahead. Neither does where the processor's own prefetch
  // is enough: for small entries, and for those that are read once and in place.
  void plan_lookahead() {
    const int64 bytes = (rows_ * terms_ + terms_ * cols_ + rows_ * cols_) * sizeof(T);
    if (sums_ == kByRows && rows_ > 2) {
      if (packs_b_ || bytes >= Lookahead::kNearest) blocks_ahead_ = &ahead_;
      const int blocks = ceil_div(rows_, height_) * ceil_div(cols_, panel_);
      ahead_ = {call_, blocks * ceil_div(terms_, Blocks::kTermsPerAdvance)};
    } else if (by_dots_ ? packs_a_ : packs_b_) {
      copies_ahead_ = &ahead_;
      const int rows = by_dots_ ? rows_ : terms_, cols = by_dots_ ? terms_ : cols_;
      ahead_ = {call_, ceil_div(rows, kBand) * vectors_for(cols)};
    }
  }

  __attribute__((noinline)) void multiply_batch() {
    const bool is_one_block = rows_ == height_ && cols_ <= panel_;
    const bool in_one_go = is_one_block && !(packs_a_ || packs_b_ || scatters_ || blocks_ahead_);
    const int64 extent = call_.extent[call_.ndim - 1];
    for (int64 first = 0; first < call_.count; first += extent) {
      Strided<T> a = call_.matrix<T>(kA, first), b = call_.matrix<T>(kB, first);
      Strided<T> x = call_.matrix<T>(kX, first);
      if (in_one_go) {
        multiply(rows_, cols_, {a, b, x, extent, step(kA), step(kB), step(kX)});
        continue;
      }
      for (int64 i = 0; i < extent; ++i) {
        multiply_entry(a, b, x);
        a.data += step(kA), b.data += step(kB), x.data += step(kX);
      }
    }
    for (int64 i = 0; call_.has(kInfo) && i < call_.count; ++i) call_.report(i, 0);
  }

  BATCHLA_INLINE void multiply_entry(Strided<T> a, Strided<T> b, Strided<T> x) {
    ahead_.start(a.data, b.data, x.data);
    if (goes_across_) return multiply_across(a, b, x);
    for (int left = 0; left < cols_; left += panel_) {
      multiply_panel(a, b.from(0, left), x.from(0, left), smaller(panel_, cols_ - left));
    }
  }

  BATCHLA_INLINE void multiply_panel(Strided<T> a, Strided<T> b, Strided<T> x, int cols) {
    if (packs_b_) b = packed_b(b, cols);
    if (!packs_a_ && !scatters_) return multiply_down(a, b, x, rows_, cols);
    const Strided<T> band{reinterpret_cast<char*>(x_), sizeof(x_[0]), sizeof(T)};
    for (int top = 0; top < rows_; top += kBand) {
      const int rows = smaller(kBand, rows_ - top);
      Strided<T> own = a.from(top), to = x.from(top);
      if (packs_a_) own = Copies::packed(own, rows, terms_, false, a_, copies_ahead_);
      multiply_down(own, b, scatters_ ? band : to, rows, cols);
      if (scatters_) Copies::copy_elements(band, to, rows, cols);
    }
  }

  // Takes a column of blocks in one call of a kernel.
  BATCHLA_INLINE void multiply_down(Strided<T> a, Strided<T> b, Strided<T> x, int rows, int cols) {
    const int whole = rows / height_, top = whole * height_;
    multiply(height_, cols, {a, b, x, whole, height_ * a.row_stride, 0, height_ * x.row_stride});
    if (top < rows) multiply(rows - top, cols, {a.from(top), b, x.from(top), 1});
  }

  // Takes each row of blocks in one call, which needs fewer calls for a wide product.
  BATCHLA_INLINE void multiply_across(Strided<T> a, Strided<T> b, Strided<T> x) {
    if (packs_b_) b = packed_b(b, cols_);
    const int whole = cols_ / panel_, left = whole * panel_;
    const int64 step = panel_ * sizeof(T);
    for (int top = 0; top < rows_; top += height_) {
      const int rows = smaller(height_, rows_ - top);
      const Strided<T> own = a.from(top);
      multiply(rows, panel_, {own, b, x.from(top), whole, 0, step, step});
      if (left == cols_) continue;
      multiply(rows, cols_ - left, {own, b.from(0, left), x.from(top, left), 1});
    }
  }

  BATCHLA_INLINE void multiply(int height, int cols, Blocks blocks) {
    blocks.terms = terms_;
    blocks.last = ((by_dots_ ? terms_ : cols) - 1) % kElements + 1;
    blocks.conjugates_a = is_conjugated(kA);
    blocks.ahead = blocks_ahead_;
    if (sums_ == kByTurnedDots) return Blocks::by_turned_dots(blocks, height, cols);
    if (sums_ == kByPartialRows) return Blocks::by_partial_rows(blocks, height, width_of(cols));
    blocks.multiply(by_dots_, height, width_of(cols));
  }

  BATCHLA_INLINE Strided<T> packed_b(Strided<T> b, int cols) {
    const bool conjugates = is_conjugated(kB);
    if (!by_dots_) return Copies::packed(b, terms_, cols, conjugates, b_, copies_ahead_);
    return Copies::packed(b.transposed(), cols, terms_, conjugates, b_, copies_ahead_).transposed();
  }

  BATCHLA_INLINE int64 step(int slot) const {
    return call_.operands[slot].batch_stride[call_.ndim - 1];
  }

  BATCHLA_INLINE bool is_conjugated(int slot) const {
    return Blocks::kParts == 2 && call_.operands[slot].layout_flags;
  }

  BATCHLA_INLINE int width_of(int cols) const { return by_dots_ ? cols : vectors_for(cols); }

  static BATCHLA_INLINE int vectors_for(int elements) { return ceil_div(elements, kElements); }

  // The size of the fewest, nearly equal parts of `total`.
  static int even_share(int total, int most) { return ceil_div(total, ceil_div(total, most)); }

  const Call& call_;
  const Sums sums_;
  const bool by_dots_;
  const int rows_, cols_, terms_;
  int panel_, height_;  // The columns of a panel, and the rows of a block.
  bool packs_a_, packs_b_, scatters_, goes_across_;
  Lookahead ahead_, *blocks_ahead_ = nullptr, *copies_ahead_ = nullptr;
  Vector a_[kBand * kMaxSimdProduct / kElements], b_[kMaxSimdProduct * kMostWidth];
  static_assert(sizeof(b_) >= kSmallB * sizeof(Vector));
  Vector x_[kBand][kMostWidth];
};

}  // namespace batchla::cpu
