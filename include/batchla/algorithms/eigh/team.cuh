// A = V diag(values) V^H for a Hermitian A, with one matrix to a team.
//
// The lower triangle is given in the tile, and may have any scale. It is reduced to tridiagonal
// form, and QR steps then make that diagonal. V takes the matrix's place.
#pragma once

#include "batchla/algorithms/eigh/qr_iteration.cuh"

namespace batchla::team {

// How many blocks an SM should have registers for. Left alone, the compiler takes far more of them
// than a team's window needs. An SM's four schedulers can each have four warps, or three, or two.
BATCHLA_INLINE constexpr int blocks_beside_window(const Spec& s) {
  if (s.tier != gpu::kTeamTier) return 0;
  const int registers = 16 + ceil_div(s.cols, s.splits) * (s.width + 12) * itemsize(s.dtype) / 4;
  const int warps = registers <= 128 ? 16 : registers <= 168 ? 12 : 8;
  return larger(warps / (s.groups * s.warps), 1);
}

// The tile for the matrix's lower triangle.
template <class T, Spec S>
BATCHLA_INLINE auto eigh_input(Group<S> group) {
  constexpr gpu::EighLayout kLayout{S};
  return gpu::Tile<T, S, S.cols, S.cols, kHermitian, S.cols>(group, kLayout.matrix);
}

// Calls `finish(info, column, value, vectors)`. Value j in rising order is `value(column(j))`, and
// its vector is that column of the tile `vectors`. A team whose matrix is not `wanted` skips the
// iteration, but must call this too.
template <class T, Spec S, class Finish>
BATCHLA_INLINE void eigh(Group<S> group, bool wanted, Finish finish) {
  constexpr int kN = S.cols;
  constexpr gpu::EighLayout kLayout{S};
  Tridiagonal<T, S> reduction(group);
  const auto& a = reduction.a;

  const auto entry = [&](int i, int j) {
    return entry_of<T>(S.flags, i, j, [&] { return a(i, j); });
  };
  const NormScan<T, S> scan(group, reduction.subgroups, kN, entry);
  const Scaling<RealOf<T>> scaling(scan.largest, kN);
  group.deal(kN, [&](int i) {
#pragma unroll 2
    for (int j = 0; j <= i; ++j) {
      const T x = scaling.apply(entry(i, j));
      a(j, i) = conjugate(x), a(i, j) = x;
    }
  });
  group.sync();
  reduction.reduce();
  const QrIteration<T, S> iteration(group, reduction);
  group.sync();
  if constexpr (S.flags & kVectors) reduction.form_q();
  const int info = scan.info(iteration.run(wanted && scan.finite));

  const Line<int, S> order(group, 0);
  group.deal(kN, [&](int j) {
    order[info ? j : place_among(kN, j, [&](int k) { return -iteration.value(k); })] = j;
  });
  group.sync();
  finish(
      info, [&](int j) { return order[j]; },
      [&](int k) { return scaling.undo(iteration.value(k)); }, a);
}

}  // namespace batchla::team
