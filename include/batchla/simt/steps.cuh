// Steps of a team on small matrices in its tiles: products, elementwise steps and reductions.
//
// An operand is anything to call with a row and a column, so a transpose or a mask takes no step.
// Each step ends with a barrier.
#pragma once

#include "batchla/math/matrix.hpp"
#include "batchla/simt/tile.cuh"

namespace batchla::gpu {

template <Spec S>
class TeamSteps {
  static constexpr int kMembers = Group<S>::kMembers;

 public:
  BATCHLA_INLINE explicit TeamSteps(Group<S> group) : group_(group) {}

  // The entries must not read x.
  template <class T, int Rows, int Cols, class Entry>
  BATCHLA_INLINE void fill(const Tile<T, S, Rows, Cols>& x, Entry entry) const {
#pragma unroll 2
    for (unsigned e = group_.member(); e < Rows * Cols; e += kMembers) {
      x(e / Cols, e % Cols) = entry(e / Cols, e % Cols);
    }
    group_.sync();
  }

  // x(i, j) = the fold of `term(i, j, k)` over k, in order.
  template <int Terms, class T, int Rows, int Cols, class Term, class Combine>
  BATCHLA_INLINE void fold(const Tile<T, S, Rows, Cols>& x, Term term, Combine combine) const {
    fill(x, [&](int i, int j) {
      T total = term(i, j, 0);
#pragma unroll 4
      for (int k = 1; k < Terms; ++k) total = combine(total, term(i, j, k));
      return total;
    });
  }

  // X = A B, with each sum in order. X may take the memory of A or B.
  template <int Terms, class T, int Rows, int Cols, class Left, class Right>
  BATCHLA_INLINE void multiply(const Tile<T, S, Rows, Cols>& x, Left a, Right b) const {
    constexpr int kAcross = threads_across(Rows, Cols), kDown = kMembers / kAcross;
    const auto row = [&](int r) { return int(group_.member() / unsigned(kAcross)) + r * kDown; };
    const auto col = [&](int c) { return int(group_.member() % unsigned(kAcross)) + c * kAcross; };
    // A thread's rows and columns past the edge repeat the last.
    const auto inside = [](int i, int extent, int threads) {
      return extent % threads ? smaller(i, extent - 1) : i;
    };
    lane::Matrix<T, lane::Fixed<ceil_div(Rows, kDown)>, lane::Fixed<ceil_div(Cols, kAcross)>> sums;
    sums.each([](T& sum, int, int) { sum = T(0); });
#pragma unroll 4
    for (int k = 0; k < Terms; ++k) {
      sums.each([&](T& sum, int r, int c) {
        sum = plus_product(sum, a(inside(row(r), Rows, kDown), k),
                           b(k, inside(col(c), Cols, kAcross)));
      });
    }
    group_.sync();
    sums.each([&](T sum, int r, int c) {
      if (row(r) < Rows && col(c) < Cols) x(row(r), col(c)) = sum;
    });
    group_.sync();
  }

 private:
  // So that a thread's block of a product is nearly square.
  static BATCHLA_INLINE constexpr int threads_across(int rows, int cols) {
    int down = 1, across = 1;
    while (down * across < kMembers) {
      (ceil_div(rows, down) > ceil_div(cols, across) ? down : across) *= 2;
    }
    return across;
  }

  Group<S> group_;
};

}  // namespace batchla::gpu
