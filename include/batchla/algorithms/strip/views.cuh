// The two forms in which the tile tier keeps a matrix: rows in shared memory, and factors in its
// scratch memory.
#pragma once

#include "batchla/algorithms/strip/layout.hpp"
#include "batchla/simt/warp_product.cuh"

namespace batchla::tiled {

using gpu::Group;
using gpu::kPanelWidth;
using gpu::kPiece;
using gpu::kStepTerms;
using gpu::kWarp;
using gpu::Run;
using gpu::Spec;
using gpu::WarpProduct;

// Rows as wide as a strip, in shared memory.
template <class T, Spec S>
struct Rows {
  static constexpr int kPitch = gpu::strip_pitch(S);
  T* data;

  BATCHLA_INLINE T& operator()(int i, int j) const { return data[i * kPitch + j]; }
  BATCHLA_INLINE Rows from(int i, int j = 0) const { return {&(*this)(i, j)}; }

  template <int N>
  BATCHLA_INLINE Run<T, N>& run(int i, int j) const {
    return reinterpret_cast<Run<T, N>&>((*this)(i, j));
  }

  // For a column that the compiler knows. Its neighbours then share one load.
  BATCHLA_INLINE T at(int i, int j) const {
    return run<kPiece<T>>(i, j - j % kPiece<T>)[j % kPiece<T>];
  }

  // As the right factor of a product.
  template <class Product>
  BATCHLA_INLINE auto right_of(const Product&) const {
    return [*this](int k, int j) { return this->template run<Product::kRun>(k, j); };
  }

  template <class Product>
  BATCHLA_INLINE void assign(const Product& product) const {
    product.each([&](int i, int j, auto sums) { run<Product::kRun>(i, j) = sums; });
  }

  template <class Product>
  BATCHLA_INLINE void subtract(const Product& product, int first = 0, int end = S.cols) const {
    product.each(
        [&](int i, int j, auto sums) {
          Run<T, Product::kRun> x = run<Product::kRun>(i, j);
          BATCHLA_UNROLL
          for (int v = 0; v < Product::kRun; ++v) x[v] = x[v] - sums[v];
          run<Product::kRun>(i, j) = x;
        },
        first, end);
  }
};

// A matrix in scratch memory. Its panels lie one after another, each by rows, so that a step of a
// product reads whole lines whether it takes the matrix or its transpose.
template <class T>
struct Factors {
  T* data;
  unsigned rows;

  BATCHLA_INLINE T& operator()(unsigned i, unsigned j) const {
    return in_panel(j - j % kPanelWidth, i, j % kPanelWidth);
  }

  // Of the panel that starts at the column `left`.
  BATCHLA_INLINE T& in_panel(unsigned left, unsigned i, unsigned j) const {
    return data[left * rows + (i * kPanelWidth + j)];
  }
};

struct SameRow {
  BATCHLA_INLINE int operator()(int i) const { return i; }
};

// The matrix whose row i is row `order(i)` of the factors, or its transpose, or their conjugates.
template <class T, bool Transposed, bool Conjugated, class Order>
struct View {
  static constexpr bool kTransposed = Transposed, kConjugated = Conjugated;
  Factors<T> factors;
  Order order;
};

template <bool Transposed, bool Conjugated = false, class T, class Order = SameRow>
BATCHLA_INLINE View<T, Transposed, Conjugated, Order> view(Factors<T> factors, Order order = {}) {
  return {factors, order};
}

}  // namespace batchla::tiled
