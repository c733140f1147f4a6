// X = V (W * V^H E V) V^H for a team's eigenvectors V and a direction E. W multiplies by elements.
#pragma once

#include "batchla/algorithms/eigh/layout.hpp"
#include "batchla/math/function.hpp"
#include "batchla/simt/steps.cuh"

namespace batchla::team {

template <class T, gpu::Spec S>
BATCHLA_INLINE void weigh(gpu::Group<S> group, const Call& call) {
  using Real = RealOf<T>;
  constexpr int kN = S.cols;
  constexpr gpu::WeighLayout kLayout{S};
  const gpu::Tile<T, S, kN, kN> v(group, kLayout.vectors), e(group, kLayout.direction),
      x(group, kLayout.result);
  const gpu::Tile<Real, S, kN, 1> w(group, kLayout.values), prepared(group, kLayout.prepared);
  v.fetch(call, kA), e.fetch(call, kB), w.fetch(call, kValues), prepared.fetch(call, kPrepared);
  group.finish_copies();

  const gpu::TeamSteps<S> steps(group);
  const RealFunction<Real> f(S.flags, call.cutoff, call.parameter);
  const auto adjoint = [&](int i, int j) { return conjugate(v(j, i)); };
  steps.template multiply<kN>(e, e, v);
  steps.template multiply<kN>(e, adjoint, e);
  steps.fill(x,
             [&](int i, int j) { return weighed(f, S.flags & kSkew, kN, w, prepared, e, i, j); });
  steps.template multiply<kN>(x, v, x);
  steps.template multiply<kN>(x, x, adjoint);
  x.store(call, kX);
}

}  // namespace batchla::team
