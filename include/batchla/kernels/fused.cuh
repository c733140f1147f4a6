// What the kernel of a fused function is made of. batchla/_fuse/source.py writes its body.
//
// Each thread takes one item of the batch. Its inputs come through tiles, as the lane kernels' do,
// and its outputs leave through tiles in the same memory. The call's slots have no fixed meanings.
#pragma once

#include "batchla/kernels/entry.cuh"
#include "batchla/math/convert.hpp"
#include "batchla/routines/band.cuh"
#include "batchla/routines/condition.cuh"
#include "batchla/routines/eig.cuh"
#include "batchla/routines/elementwise.cuh"
#include "batchla/routines/functions.cuh"
#include "batchla/routines/polynomial.cuh"
#include "batchla/routines/rank.cuh"
#include "batchla/simt/tile.cuh"

namespace batchla::gpu {

using namespace routines;

// The function's floats. A complex one takes two.
template <int Count>
struct Numbers {
  double values[Count];
};

BATCHLA_INLINE constexpr Spec fused_spec(int groups) {
  Spec s = {};
  s.tier = kLaneTier, s.lanes = s.warps = s.splits = 1, s.groups = groups;
  return s;
}

// Each of a block's `Groups` warps has `Bytes` of shared memory. Each way of reading an input
// returns something to call with a row and a column, once `finish_copies` has been called.
template <int Groups, int Bytes>
class Item {
  static constexpr Spec S = fused_spec(Groups);

 public:
  BATCHLA_INLINE explicit Item(const Call& call)
      : call_(call), position_(Group<S>(0, Bytes), call) {}

  BATCHLA_INLINE bool warp_is_idle() const { return position_.group.live(call_) == 0; }
  static BATCHLA_INLINE void finish_copies() { Group<S>::finish_copies(); }
  static BATCHLA_INLINE void sync() { Group<S>::sync(); }

  template <class T, int Rows, int Cols, int Start, int End>
  BATCHLA_INLINE auto tile() const {
    static_assert(Start + S.tile_bytes(Rows, Cols, sizeof(T)) <= End && End <= Bytes);
    return Tile<T, S, Rows, Cols>(position_.group, Start);
  }

  // For elements that are not stored as a T is.
  template <class T, int Dtype, int LayoutFlags>
  BATCHLA_INLINE auto converted(int slot) const {
    return [a = position_.template at<char>(slot)](int i, int j) {
      return read_value<T>(&a(i, j), Dtype, LayoutFlags);
    };
  }

  // For one matrix that serves the whole batch. A warp reads it once.
  template <class T, int Dtype, int LayoutFlags, int Rows, int Cols, int Start>
  BATCHLA_INLINE auto broadcast(int slot) const {
    const Operand& x = call_.operands[slot];
    const Strided<char> a{x.data, x.row_stride, x.col_stride};
    T* const values = position_.group.template shared<T>(Start);
    repeat<ceil_div(Rows * Cols, kWarp)>([&](int round) {
      const unsigned e = round * kWarp + position_.group.thread();
      if (e < Rows * Cols) values[e] = read_value<T>(&a(e / Cols, e % Cols), Dtype, LayoutFlags);
    });
    return [values](int i, int j) { return values[i * Cols + j]; };
  }

  // For an output that no tile can take. Of items that share its matrix, only the first writes it.
  template <class T, int Rows, int Cols>
  BATCHLA_INLINE void store(int slot, const Matrix<T, Rows, Cols>& x) const {
    bool first = position_.live;
    int64 index = position_.index;
    BATCHLA_KEEP_ROLLED
    for (int d = call_.ndim - 1; d >= 0; index /= call_.extent[d--]) {
      first &= call_.operands[slot].batch_stride[d] != 0 || index % call_.extent[d] == 0;
    }
    if (!first) return;
    const Strided<T> to = position_.template at<T>(slot);
    repeat<Rows * Cols>([&](int e) { to(e / Cols, e % Cols) = x(e / Cols, e % Cols); });
  }

  // A caller that checks gets the verdict in the place of info. See batchla/_fuse/failures.py.
  BATCHLA_INLINE void report(int info, int verdict, bool raises) const {
    if (!position_.live || !call_.has(kInfo)) return;
    position_.template at<int>(kInfo)() = call_.failure_flag ? verdict : info;
    if (call_.failure_flag && raises) *call_.failure_flag = 1;
  }

 private:
  const Call& call_;
  const Position<S> position_;
};

}  // namespace batchla::gpu
