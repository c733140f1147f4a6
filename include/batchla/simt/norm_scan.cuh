// The norm scan of a team's matrix, by which an iteration scales it before it starts.
#pragma once

#include "batchla/math/order.hpp"
#include "batchla/math/scaling.hpp"
#include "batchla/simt/cooperative.cuh"
#include "batchla/simt/subgroups.cuh"
#include "batchla/simt/tile.cuh"

namespace batchla::team {

using gpu::Group;
using gpu::Spec;

// The largest part of any element of a triangle, and whether all are finite.
template <class T, Spec S>
struct NormScan {
  RealOf<T> largest = 0;
  bool finite;

  // `entry(i, j)` is called for j <= i. This is a barrier too. Each of several cooperating blocks
  // sees only its share.
  template <class Entry>
  BATCHLA_INLINE NormScan(Group<S> group, gpu::Subgroups<S>& subgroups, int n, Entry entry) {
    FiniteProbe<RealOf<T>> probe;
    gpu::deal_to_blocks<S>(group, n, [&](int i) {
#pragma unroll 4
      for (int j = 0; j <= i; ++j) {
        const T x = entry(i, j);
        probe.show(x);
        largest = maximum(largest, largest_part(x));
      }
    });
    largest = subgroups.template largest<Group<S>::kMembers>(largest);
    finite = group.all(probe.all_finite());
  }

  BATCHLA_INLINE int info(bool converged) const {
    return !finite ? kNotFinite : converged ? 0 : kNotConverged;
  }
};

}  // namespace batchla::team
