// The matrices of a call that share a CPU vector.
#pragma once

#include "pack.hpp"

namespace batchla::cpu {

// The matrices of one operand that share a vector. Lanes past the batch's end repeat its last.
template <class T, int Lanes>
class Gathered {
 public:
  BATCHLA_INLINE Gathered(const Call& call, int slot, int64 first)
      : live_(smaller<int64>(Lanes, call.count - first)) {
    BATCHLA_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) {
      matrices_[lane] = call.matrix<T>(slot, first + smaller(lane, live_ - 1));
    }
  }

  template <class Vector>
  BATCHLA_INLINE Vector load(int i = 0, int j = 0) const {
    Vector gathered{};
    BATCHLA_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) set_lane(gathered, lane, at(lane, i, j));
    return gathered;
  }

  template <class Vector>
  BATCHLA_INLINE void load_all(Vector* to, int count) const {
    for (int i = 0; i < count; ++i) to[i] = load<Vector>(i);
  }

  template <class Vector>
  BATCHLA_INLINE void store(Vector x, int i = 0, int j = 0) const {
    BATCHLA_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) at(lane, i, j) = get_lane(x, lane);
  }

 private:
  BATCHLA_INLINE T& at(int lane, int i, int j) const {
    return Strided<T>{matrices_[lane].data, matrices_[0].row_stride, matrices_[0].col_stride}(i, j);
  }

  int live_;
  Strided<T> matrices_[Lanes];
};

// The operands of the lane tier's iterations.
template <class T>
struct LaneOperands {
  using Index = IndexOf<Packed<T>>;

  const Call& call;
  int64 first;

  BATCHLA_INLINE Gathered<T, Index::kLanes> values(int slot) const { return {call, slot, first}; }
  BATCHLA_INLINE Gathered<RealOf<T>, Index::kLanes> reals(int slot) const {
    return {call, slot, first};
  }

  BATCHLA_INLINE int live() const { return smaller<int64>(Index::kLanes, call.count - first); }

  BATCHLA_INLINE void report(Index info) const {
    for (int lane = 0; lane < live(); ++lane) call.report(first + lane, get_lane(info, lane));
  }

  BATCHLA_INLINE void set_rank(Index rank) const {
    for (int lane = 0; lane < live(); ++lane) call.set_rank(first + lane, get_lane(rank, lane));
  }
};

}  // namespace batchla::cpu
