// Runs one of the functions in routines/ as a kernel of the lane tier.
#pragma once

#include "batchla/kernels/lane_operands.cuh"
#include "batchla/routines/matrix.cuh"

namespace batchla::gpu {

// Calls `routine(a, second, x)`, which returns info. `second` is a square that comes from the slot
// `Second` if that is an input's, and otherwise goes there. The tile `x` is stored if kX is given.
template <class T, Spec S, int Second = kSlots, class Routine>
BATCHLA_INLINE void run_in_registers(const Call& call, Routine routine) {
  const Group<S> group = own_group<S, LaneLayout>();
  if (group.live(call) == 0) return;
  const LaneOperands<T, S> operands(group, call);
  routines::Matrix<T, S.rows, S.cols> a, x = {};
  routines::Matrix<T, S.cols, S.cols> second;
  operands.a.fetch(call, kA);
  if constexpr (Second == kB) operands.second.fetch(call, kB);
  group.finish_copies();
  routines::fill(a, operands.a);
  if constexpr (Second == kB) routines::fill(second, operands.second);

  operands.report(routine(a, second, x));

  if (!call.has(kX)) return;
  routines::put(operands.x, x);
  if constexpr (Second == kY) routines::put(operands.second, second);
  group.sync();
  operands.x.store(call, kX);
  if constexpr (Second == kY) operands.second.store(call, kY);
}

}  // namespace batchla::gpu
