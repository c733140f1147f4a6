// The two forms in which the tile tier keeps a matrix: rows in shared memory, and factors in its
// scratch memory.
#pragma once

#include "batchla/algorithms/strip/layout.hpp"
#include "batchla/simt/warp_product.cuh"

namespace batchla::tiled {

using gpu::Group;
using gpu::kPanelWidth;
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
  BATCHLA_INLINE void subtract(const Product& product) const {
    product.each([&](int i, int j, auto sums) {
      Run<T, Product::kRun> x = run<Product::kRun>(i, j);
      BATCHLA_UNROLL
      for (int v = 0; v < Product::kRun; ++v) x[v] = x[v] - sums[v];
      run<Product::kRun>(i, j) = x;
    });
  }
};

// A matrix in scratch memory. Its panels lie one after another, each by rows, so that a step of a
// product reads whole lines whether it takes the matrix or its transpose.
template <class T>
struct Factors {
  T* data;
  unsigned rows;

  BATCHLA_INLINE T& operator()(unsigned i, unsigned j) const {
    return data[(j / kPanelWidth * rows + i) * kPanelWidth + j % kPanelWidth];
  }
};

struct SameRow {
  BATCHLA_INLINE int operator()(int i) const { return i; }
};

// The matrix whose row i is row `order(i)` of the factors, or its transpose, or their conjugates.
template <class T, bool Transposed, bool Conjugated, class Order>
struct View {
  Factors<T> factors;
  Order order;

  static BATCHLA_INLINE T as_read(T x) { return conjugate_if(Conjugated, x); }

  BATCHLA_INLINE const T& stored(int i, int j) const {
    return Transposed ? factors(order(j), i) : factors(order(i), j);
  }

  // As the left factor of a product, from a row and a column on.
  BATCHLA_INLINE auto left_from(int top, int left = 0) const {
    return [*this, top, left](int i, int k) {
      const T& first = stored(top + i, left + k);
      const Run<T, 2> pair = Transposed ? Run<T, 2>{first, stored(top + i, left + k + 1)}
                                        : reinterpret_cast<const Run<T, 2>&>(first);
      return Run<T, 2>{as_read(pair[0]), as_read(pair[1])};
    };
  }

  // The warp starts to copy the transpose of a tile, as it is stored.
  template <Spec S>
  BATCHLA_INLINE void fetch_transposed(Rows<T, S> to, int top, int left, unsigned lane) const {
    constexpr int kRows = kWarp / kPanelWidth;
#pragma unroll 1
    for (int row = lane / kPanelWidth; row < S.cols; row += kRows) {
      const T* const from = &factors(order((Transposed ? left : top) + row),
                                     (Transposed ? top : left) + lane % kPanelWidth);
      BATCHLA_UNROLL
      for (int panel = 0; panel < S.cols; panel += kPanelWidth) {
        const int col = panel + lane % kPanelWidth;
        intrinsics::start_copy(Transposed ? to(row, col) : to(col, row),
                               from[panel * factors.rows]);
      }
    }
  }
};

template <bool Transposed, bool Conjugated = false, class T, class Order = SameRow>
BATCHLA_INLINE View<T, Transposed, Conjugated, Order> view(Factors<T> factors, Order order = {}) {
  return {factors, order};
}

// For a product whose terms are in order.
BATCHLA_INLINE auto terms_from(int first) {
  return [first](int step) { return first + step * kStepTerms; };
}

}  // namespace batchla::tiled
