// What a fused kernel with a team for each item is made of. batchla/_fuse/team_source.py writes its
// body. The call's slots have no fixed meanings.
#pragma once

#include "batchla/kernels/entry.cuh"
#include "batchla/math/convert.hpp"
#include "batchla/routines/elementwise.cuh"
#include "batchla/simt/steps.cuh"

namespace batchla::gpu {

using namespace routines;

BATCHLA_INLINE constexpr Spec team_spec(int lanes, int warps, int groups) {
  Spec s = {};
  s.tier = kTeamTier, s.lanes = lanes, s.warps = warps, s.splits = 1, s.groups = groups;
  return s;
}

// Each of a block's groups has `Bytes` of shared memory.
template <Spec S, int Bytes>
class TeamItem : public TeamSteps<S> {
 public:
  BATCHLA_INLINE explicit TeamItem(const Call& call) : TeamSteps<S>(group()), call_(call) {}

  static BATCHLA_INLINE Group<S> group() { return {0, Bytes}; }

  template <class T, int Rows, int Cols, int Start, int End>
  static BATCHLA_INLINE auto tile() {
    static_assert(Start + S.tile_bytes(Rows, Cols, sizeof(T)) <= End && End <= Bytes);
    return Tile<T, S, Rows, Cols>(group(), Start);
  }

  // For elements that are not stored as a T is.
  template <int Dtype, int LayoutFlags, class T, int Rows, int Cols>
  BATCHLA_INLINE void convert(const Tile<T, S, Rows, Cols>& x, int slot) const {
    const Strided<char> a = Position<S>(group(), call_).template at<char>(slot);
    this->fill(x, [&](int i, int j) { return read_value<T>(&a(i, j), Dtype, LayoutFlags); });
  }

  template <class AnyTile>
  BATCHLA_INLINE void store(const AnyTile& x, int slot) const {
    x.store(call_, slot);
    group().sync();
  }

 private:
  const Call& call_;
};

}  // namespace batchla::gpu
