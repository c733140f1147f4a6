// One-sided Jacobi on the rows of a triangular R, with one matrix to a team.
//
// The rows stand in a line. In turn, each row at an odd place meets its left and its right
// neighbour, and the two change places, so that after n rounds all pairs have met. A crew keeps the
// row at one odd place in its registers, and only those at even places pass through shared memory.
#pragma once

#include "../reflector.hpp"
#include "survey.cuh"

namespace batchla::team {

template <class T, Spec S>
class Jacobi {
  using G = Group<S>;
  using Real = RealOf<T>;
  static constexpr int kN = S.cols, kPairs = ceil_div(kN, 2);  // An odd n gets a row of zeros.
  static constexpr int kOwn = ceil_div(kN, S.splits), kAll = kOwn + ceil_div(S.width, S.splits);
  static constexpr int kPieceSize = gpu::kAlignment / sizeof(T),
                       kPieces = ceil_div(kAll, kPieceSize);
  static_assert(kPairs * S.splits <= G::kMembers);

 public:
  gpu::Tile<T, S, kN, kN> matrix{G::kLayout.matrix};
  // Further elements of each row, which are rotated but not measured.
  gpu::Tile<T, S, kN, larger(S.width, 1)> riders{G::kLayout.rhs};
  gpu::Tile<Real, S, kN + 1, 1> lengths{G::kLayout.values};
  gpu::Crews<S> crews;

  BATCHLA_INLINE Survey<T, S> fetch(const Call& call) {
    gpu::Tile<T, S, kN, kN, kTriangular | kUpper, kN>(G::kLayout.matrix).fetch(call, kA);
    if constexpr (S.width > 0) riders.fetch(call, kB);
    gpu::finish_copies<S>();
    return {crews, [&](int i, int j) { return matrix(j, i); }};
  }

  // Leaves in the tiles the scaled, orthogonal rows, longest first, or NaN. Returns info. The whole
  // group must call this, even for a matrix that is not `wanted`.
  BATCHLA_INLINE int run(const Survey<T, S>& survey, bool wanted) {
    const Scaling<Real> scaling(survey.largest);
    const Row even = read_row(2 * crew_, scaling);
    kept_ = read_row(2 * crew_ + 1, scaling);
    G::sync();
    post(G::thread(), even);
    G::sync();

    bool active = wanted && survey.finite, reversed = false;
#pragma unroll 1
    for (int sweep = 0; sweep < kMostSweeps && __any_sync(gpu::kAllLanes, active); ++sweep) {
      bool significant = false;
#pragma unroll 1
      for (int round = 0; round < 2 * kPairs; ++round) {
        if (warp_has_rows_) significant |= meet(round % 2, active);
        G::sync();
      }
      reversed ^= active;
      active = !G::all(!significant);
    }
    const int info = survey.info(!active);
    sort(reversed, info == 0);
    return info;
  }

 private:
  struct alignas(gpu::kAlignment) Piece {
    T values[kPieceSize];
  };

  // A thread's part of a row.
  struct Row {
    Piece pieces[kPieces];
    BATCHLA_INLINE T& operator[](int r) { return pieces[r / kPieceSize].values[r % kPieceSize]; }
  };

  // Calls `visit(element of the row, its place in a tile, its column or -1 for a rider)`.
  template <class Visit>
  BATCHLA_INLINE void pair_up(Row& row, int i, Visit visit) const {
    BATCHLA_UNROLL
    for (int r = 0; r < kAll; ++r) {
      const int j = (r < kOwn ? r : r - kOwn) * S.splits + crews.member();
      if (i < kN && j < (r < kOwn ? kN : S.width)) {
        visit(row[r], r < kOwn ? matrix(i, j) : riders(i, j), r < kOwn ? j : -1);
      }
    }
  }

  BATCHLA_INLINE Row read_row(int i, const Scaling<Real>& scaling) const {
    Row row{};
    pair_up(row, i, [&](T& x, const T& stored, int j) {
      x = j < 0 ? stored : j >= i ? scaling.apply(stored) : T(0);
    });
    return row;
  }

  // The rows at even places take the memory of the matrix's tile.
  static BATCHLA_INLINE Piece& slot(int thread, int piece) {
    return G::template shared<Piece>(G::kLayout.matrix)[piece * S.group_threads() + thread];
  }

  static BATCHLA_INLINE void post(int thread, const Row& row) {
    BATCHLA_UNROLL
    for (int piece = 0; piece < kPieces; ++piece) slot(thread, piece) = row.pieces[piece];
  }

  static BATCHLA_INLINE Row collect(int thread) {
    Row row;
    BATCHLA_UNROLL
    for (int piece = 0; piece < kPieces; ++piece) row.pieces[piece] = slot(thread, piece);
    return row;
  }

  // Returns whether the rotation was significant.
  BATCHLA_INLINE bool meet(int to_the_right, bool active) {
    // The crew at the line's end takes the slot that is idle, and changes nothing.
    const bool meets = crew_ + to_the_right < kPairs;
    const int step = meets ? 1 : crew_ < kPairs ? 1 - kPairs : 0;
    const int thread = G::thread() + to_the_right * step * S.splits;
    Row other = collect(thread);

    Real xx = 0, yy = 0;
    T xy = T(0);
    BATCHLA_UNROLL
    for (int r = 0; r < kOwn; ++r) {
      xx = plus_square(xx, other[r]);
      yy = plus_square(yy, kept_[r]);
      xy = plus_inner(xy, other[r], kept_[r]);
    }
    const auto rotation =
        Rotation<T>::of_vectors(crews.total(xx), crews.total(yy), crews.total(xy), kN, true);
    if (!(meets && active)) return false;
    BATCHLA_UNROLL
    for (int r = 0; r < kAll; ++r) {
      rotation.apply(other[r], kept_[r]);
      swap_if(true, other[r], kept_[r]);
    }
    post(thread, other);
    return rotation.significant;
  }

  // Each sweep reverses the line, and so takes the row of zeros to its other end.
  BATCHLA_INLINE void sort(bool reversed, bool good) {
    Row rows[] = {collect(G::thread()), kept_};
    Real sizes[2];
    int places[2];
    const bool speaks = crew_ < kPairs && crews.member() == 0;
    BATCHLA_UNROLL
    for (int side = 0; side < 2; ++side) {
      const auto each = [&](auto visit) {
        BATCHLA_UNROLL
        for (int r = 0; r < kOwn; ++r) visit(rows[side][r]);
      };
      sizes[side] = length_of<T>(each, crews);
      const bool filler = kN % 2 && 2 * crew_ + side == (reversed ? 0 : kN);
      if (speaks) lengths(2 * crew_ + side) = filler ? -1 : good ? sizes[side] : 0;
    }
    G::sync();
    BATCHLA_UNROLL
    for (int side = 0; side < 2; ++side) {
      const auto key = [&](int k) { return lengths(k); };
      places[side] = crew_ < kPairs ? place_among(2 * kPairs, 2 * crew_ + side, key) : kN;
    }
    G::sync();
    BATCHLA_UNROLL
    for (int side = 0; side < 2; ++side) {
      if (speaks) lengths(places[side]) = good ? sizes[side] : not_a_number<Real>();
      if (S.routine == kOrthogonalize && !(S.flags & kVectors)) continue;
      pair_up(rows[side], places[side],
              [&](T x, T& stored, int) { stored = good ? x : not_a_number<T>(); });
    }
    G::sync();
  }

  Row kept_;
  const int crew_ = G::member() / S.splits;
  const bool warp_has_rows_ = (S.warps - 1) * S.lanes < kPairs * S.splits ||
                              gpu::uniform(G::warp()) * S.lanes < kPairs * S.splits;
};

template <class T, Spec S>
BATCHLA_INLINE void store_lengths(const Jacobi<T, S>& jacobi, const Survey<T, S>& survey,
                                  const gpu::Position<S>& position) {
  const Scaling<RealOf<T>> scaling(survey.largest);
  const auto values = position.template at<RealOf<T>>(kValues);
  if (position.live) deal<S>(S.cols, [&](int k) { values(k) = scaling.undo(jacobi.lengths(k)); });
}

template <class T, Spec S>
BATCHLA_INLINE void orthogonalize(const Call& call) {
  const gpu::Position<S> position(call);
  Jacobi<T, S> jacobi;
  const Survey<T, S> survey = jacobi.fetch(call);
  position.report(jacobi.run(survey, position.live));
  store_lengths(jacobi, survey, position);
  if constexpr (S.flags & kVectors) jacobi.matrix.store(call, kX);
}

}  // namespace batchla::team
