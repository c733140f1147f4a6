// What the passes share. A pass is a simple loop over a batch of any size, written once for the
// host and the GPU.
#pragma once

#include "batchla/math/triangle.hpp"

namespace batchla {

constexpr int kCopiedAtOnce = 16;

// The indices that one thread takes. On the host, one thread takes all.
struct Share {
  int64 first = 0, step = 1;
};

// One matrix's part of a pass. The passes that give one value for a matrix have a single thread
// for it.
template <class T>
struct MatrixPart {
  const Call& call;
  int64 index;
  Share rows, cols;

  template <class S = T>
  BATCHLA_INLINE Strided<S> at(int slot) const {
    return call.matrix<S>(slot, index);
  }

  BATCHLA_INLINE Strided<RealOf<T>> reals(int slot) const { return at<RealOf<T>>(slot); }
  BATCHLA_INLINE int value_count() const { return call.operands[kValues].rows; }

  // What kMeasure found.
  BATCHLA_INLINE RealOf<T> size() const {
    return from_leading_bits<RealOf<T>>(at<int>(kNormBits)());
  }

  template <class Visit>
  BATCHLA_INLINE void each(int slot, Visit visit) const {
    const int m = call.operands[slot].rows, n = call.operands[slot].cols;
    for (int64 i = rows.first; i < m; i += rows.step) {
      for (int64 j = cols.first; j < n; j += cols.step) visit(i, j);
    }
  }

  template <class S = T, class Value>
  BATCHLA_INLINE void fill(int slot, Value value) const {
    const Strided<S> x = at<S>(slot);
    each(slot, [&](int64 i, int64 j) { x(i, j) = value(i, j); });
  }

  // As `fill` for kX, with the loads of several elements in flight together.
  template <class Value>
  BATCHLA_INLINE void copy(Value value) const {
    if constexpr (!kOnDevice) return fill(kX, value);
    if (call.operands[kX].cols <= cols.step) return copy_blocks<kCopiedAtOnce, 1>(value);
    copy_blocks<4, kCopiedAtOnce / 4>(value);
  }

  template <int Rows, int Cols, class Value>
  BATCHLA_INLINE void copy_blocks(Value value) const {
    const Strided<T> x = at(kX);
    const unsigned m = call.operands[kX].rows, n = call.operands[kX].cols;
    const unsigned down = rows.step, across = cols.step;
    for (unsigned top = rows.first; top < m; top += Rows * down) {
      for (unsigned left = cols.first; left < n; left += Cols * across) {
        T values[Rows * Cols];
        const auto each_in_block = [&](auto visit) {
          BATCHLA_UNROLL
          for (int e = 0; e < Rows * Cols; ++e) {
            const unsigned i = top + e / Cols * down, j = left + e % Cols * across;
            if (i < m && j < n) visit(values[e], i, j);
          }
        };
        each_in_block([&](T& held, int64 i, int64 j) { held = value(i, j); });
        each_in_block([&](T held, int64 i, int64 j) { x(i, j) = held; });
      }
    }
  }

  // Reads kA, as far as the call's flags say that it is read.
  BATCHLA_INLINE auto entries() const {
    return [a = at(kA), flags = call.flags](int64 i, int64 j) {
      return entry_of<T>(flags, i, j, [&] { return a(i, j); });
    };
  }

  BATCHLA_INLINE int steps() const {
    return smaller(call.operands[kA].rows, call.operands[kA].cols);
  }
};

}  // namespace batchla
