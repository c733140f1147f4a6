// Where a banded system's numbers lie, for either way of storing it.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla::band {

// One element for each row of a system: a diagonal, or a column of B or X. It is zero but in the
// rows from `first` to `end`, and nothing else of it is read.
struct Line {
  int slot;
  int64 offset, stride, column_stride;  // In bytes.
  int first, end;

  BATCHLA_INLINE bool has(int row) const { return row >= first && row < end; }
};

// An *item* is a system with one of its right-hand sides. A system with none still has an info.
struct System {
  const Call& call;
  const bool is_tridiagonal = call.routine == kTridiagonalSolve;
  const int n = call.operands[kB].rows, sides = larger(call.operands[kB].cols, 1);
  // The diagonals that are stored on either side, and those of them that lie within the matrix.
  const int stored_below = is_tridiagonal ? 1 : int(call.parameter);
  const int stored_above = is_tridiagonal ? 1 : call.operands[kA].rows - 1 - stored_below;
  const int below = smaller(stored_below, larger(n - 1, 1));
  const int above = smaller(stored_above, larger(n - 1, 1));

  BATCHLA_INLINE explicit System(const Call& call) : call(call) {}

  BATCHLA_INLINE int64 items() const { return call.count * sides; }

  // The elements (i, i + k).
  BATCHLA_INLINE Line diagonal(int k) const {
    if (k > stored_above) return {kA};
    const int slot = !is_tridiagonal || k == 0 ? kA : k < 0 ? kBelow : kAbove;
    const Operand& x = call.operands[slot];
    const int first = larger(-k, 0), end = n - larger(k, 0);
    if (is_tridiagonal) return {slot, -first * x.row_stride, x.row_stride, 0, first, end};
    return {slot, (stored_above - k) * x.row_stride + k * x.col_stride, x.col_stride, 0, first,
            end};
  }

  BATCHLA_INLINE Line column(int slot) const {
    const Operand& x = call.operands[slot];
    return {slot, 0, x.row_stride, x.col_stride, 0, x.cols ? n : 0};
  }

  // A row has its elements from the left, and then B's. X's come after those.
  BATCHLA_INLINE Line line(int j, int lower, int width) const {
    return j <= width ? diagonal(j - lower) : column(j == width + 1 ? kB : kX);
  }

  BATCHLA_INLINE char* start(const Line& line, int64 item) const {
    const int64 index = sides == 1 ? item : item / sides;
    return call.matrix<char>(line.slot, index).data + line.offset +
           (item - index * sides) * line.column_stride;
  }

  BATCHLA_INLINE void report(int64 item, int info) const {
    if (sides == 1 || item % sides == 0) call.report(sides == 1 ? item : item / sides, info);
  }
};

// For the back ends.
struct Shape {
  int n, below, width;
  int64 items;
};

BATCHLA_INLINE Shape shape_of(const Call& call) {
  const System system(call);
  return {system.n, system.below, system.below + system.above, system.items()};
}

}  // namespace batchla::band
