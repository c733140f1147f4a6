// Hermitian eigenproblems with one matrix to a team: a reduction, and then QR steps.
#pragma once

#include "batchla/algorithms/eigh/qr_iteration.cuh"

namespace batchla::team {

template <class T, Spec S>
BATCHLA_INLINE void eigh(const Call& call) {
  using G = Group<S>;
  using Real = RealOf<T>;
  constexpr int kN = S.cols;
  const gpu::Position<S> position(call);
  Tridiagonal<T, S> reduction;
  const auto& a = reduction.a;
  gpu::Tile<T, S, kN, kN, kHermitian, kN>(G::kLayout.matrix).fetch(call, kA);
  gpu::finish_copies<S>();

  const auto entry = [&](int i, int j) {
    return entry_of<T>(S.flags, i, j, [&] { return a(i, j); });
  };
  const NormScan<T, S> scan(reduction.subgroups, kN, entry);
  const Scaling<Real> scaling(scan.largest);
  deal<S>(kN, [&](int i) {
#pragma unroll 2
    for (int j = 0; j <= i; ++j) {
      const T x = scaling.apply(entry(i, j));
      a(j, i) = conjugate(x), a(i, j) = x;
    }
  });
  G::sync();
  reduction.reduce();
  const QrIteration<T, S> iteration(reduction);
  G::sync();
  if constexpr (S.flags & kVectors) reduction.form_q();
  const int info = scan.info(iteration.run(position.live && scan.finite));
  position.report(info);

  // Sorted first, so that the vectors' rows are stored in the order of memory.
  const gpu::Tile<int, S, kN, 1> order{G::kLayout.second};
  deal<S>(kN, [&](int j) {
    order(info ? j : place_among(kN, j, [&](int k) { return -iteration.value(k); })) = j;
  });
  G::sync();
  const auto values = position.template at<Real>(kValues);
  const auto vectors = position.template at<T>(kX);
  deal<S>(position.live ? kN : 0, [&](int j) {
    const int from = order(j);
    values(j) = info ? not_a_number<Real>() : scaling.undo(iteration.value(from));
    if constexpr (S.flags & kVectors) {
#pragma unroll 4
      for (int i = 0; i < kN; ++i) vectors(i, j) = info ? not_a_number<T>() : a(i, from);
    }
  });
}

}  // namespace batchla::team
