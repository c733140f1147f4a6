// One-sided Jacobi on the rows of a triangular R, with one matrix to a team.
//
// The rows stand in a line. In turn, each row at an odd place meets its left and its right
// neighbour, and the two change places, so that after n rounds all pairs have met. A subgroup keeps
// the row at one odd place in its registers, and only those at even places pass through shared
// memory.
#pragma once

#include "batchla/algorithms/jacobi/row.cuh"
#include "batchla/simt/norm_scan.cuh"

namespace batchla::team {

template <class T, Spec S>
class Jacobi {
  using G = Group<S>;
  using Real = RealOf<T>;
  static constexpr int kN = S.cols, kPairs = ceil_div(kN, 2);  // An odd n gets a row of zeros.
  using Row = team::Row<T, S>;
  static_assert(kPairs * S.splits <= G::kMembers);

 public:
  static constexpr int n = kN, nrhs = S.width;
  gpu::Tile<T, S, kN, kN> matrix{G::kLayout.matrix};
  gpu::Tile<T, S, kN, larger(S.width, 1)> rhs{G::kLayout.rhs};
  gpu::Tile<Real, S, kN + 1, 1> lengths{G::kLayout.values};
  gpu::Subgroups<S> subgroups;

  BATCHLA_INLINE explicit Jacobi(const Call& call) : call_(call) {}

  BATCHLA_INLINE NormScan<T, S> fetch() {
    gpu::Tile<T, S, kN, kN, kTriangular | kUpper, kN>(G::kLayout.matrix).fetch(call_, kA);
    if constexpr (S.width > 0) rhs.fetch(call_, kB);
    gpu::finish_copies<S>();
    return {subgroups, kN, [&](int i, int j) { return matrix(j, i); }};
  }

  // Leaves in the tiles the scaled, orthogonal rows, longest first, or NaN. Returns info. The whole
  // group must call this, even for a matrix that is not `wanted`.
  BATCHLA_INLINE int run(const NormScan<T, S>& scan, bool wanted) {
    const Scaling<Real> scaling(scan.largest);
    const Row even = read_row(2 * subgroup_, scaling);
    kept_ = read_row(2 * subgroup_ + 1, scaling);
    G::sync();
    even.post(slot(G::thread()));
    G::sync();

    bool active = wanted && scan.finite, reversed = false;
#pragma unroll 1
    for (int sweep = 0; sweep < kMaxSweeps && __any_sync(gpu::kAllLanes, active); ++sweep) {
      bool significant = false;
#pragma unroll 1
      for (int round = 0; round < 2 * kPairs; ++round) {
        if (warp_has_rows_) significant |= meet(round % 2, active);
        G::sync();
      }
      reversed ^= active;
      active = !G::all(!significant);
    }
    const int info = scan.info(!active);
    sort(reversed, info == 0);
    return info;
  }

 private:
  BATCHLA_INLINE Row read_row(int i, const Scaling<Real>& scaling) const {
    Row row{};
    if (i >= kN) return row;
    row.each(kN, S.width, [&](T& x, int j, bool is_rhs) {
      x = is_rhs ? rhs(i, j) : j >= i ? scaling.apply(matrix(i, j)) : T(0);
    });
    return row;
  }

  // The rows at even places take the memory of the matrix's tile.
  static BATCHLA_INLINE auto* slot(int thread) {
    return G::template shared<typename Row::Piece>(G::kLayout.matrix) + thread;
  }

  // Returns whether the rotation was significant.
  BATCHLA_INLINE bool meet(int to_the_right, bool active) {
    // The subgroup at the line's end takes the slot that is idle, and changes nothing.
    const bool meets = subgroup_ + to_the_right < kPairs;
    const int step = meets ? 1 : subgroup_ < kPairs ? 1 - kPairs : 0;
    const int thread = G::thread() + to_the_right * step * S.splits;
    Row other = Row::collect(slot(thread));
    const Rotation<T> rotation = other.rotation_with(kept_, subgroups);
    if (!(meets && active)) return false;
    other.rotate_with(kept_, rotation);
    kept_.post(slot(thread));
    kept_ = other;
    return rotation.significant;
  }

  // Each sweep reverses the line, and so takes the row of zeros to its other end.
  BATCHLA_INLINE void sort(bool reversed, bool good) {
    Row rows[] = {Row::collect(slot(G::thread())), kept_};
    Real sizes[2];
    int places[2];
    const bool speaks = subgroup_ < kPairs && subgroups.member() == 0;
    BATCHLA_UNROLL
    for (int half = 0; half < 2; ++half) {
      sizes[half] = rows[half].length(subgroups);
      const bool filler = kN % 2 && 2 * subgroup_ + half == (reversed ? 0 : kN);
      if (speaks) lengths(2 * subgroup_ + half) = filler ? -1 : good ? sizes[half] : 0;
    }
    G::sync();
    BATCHLA_UNROLL
    for (int half = 0; half < 2; ++half) {
      const auto key = [&](int k) { return lengths(k); };
      places[half] = subgroup_ < kPairs ? place_among(2 * kPairs, 2 * subgroup_ + half, key) : kN;
    }
    G::sync();
    BATCHLA_UNROLL
    for (int half = 0; half < 2; ++half) {
      if (speaks) lengths(places[half]) = good ? sizes[half] : not_a_number<Real>();
      if (places[half] >= kN || (S.routine == kOrthogonalize && !(S.flags & kVectors))) continue;
      rows[half].each(kN, S.width, [&](T x, int j, bool is_rhs) {
        (is_rhs ? rhs(places[half], j) : matrix(places[half], j)) = good ? x : not_a_number<T>();
      });
    }
    G::sync();
  }

  const Call& call_;
  Row kept_;
  const int subgroup_ = G::member() / S.splits;
  const bool warp_has_rows_ = (S.warps - 1) * S.lanes < kPairs * S.splits ||
                              gpu::uniform(G::warp()) * S.lanes < kPairs * S.splits;
};

// These two work for the block tier too.

template <class T, Spec S, class Iteration>
BATCHLA_INLINE void store_lengths(const Iteration& jacobi, const NormScan<T, S>& scan,
                                  const gpu::Position<S>& position) {
  const Scaling<RealOf<T>> scaling(scan.largest);
  const auto values = position.template at<RealOf<T>>(kValues);
  deal<S>(position.live ? jacobi.n : 0,
          [&](int k) { values(k) = scaling.undo(jacobi.lengths(k)); });
}

template <class T, Spec S, class Iteration>
BATCHLA_INLINE void orthogonalize(const Call& call) {
  const gpu::Position<S> position(call);
  Iteration jacobi(call);
  const NormScan<T, S> scan = jacobi.fetch();
  const int info = jacobi.run(scan, position.live);
  if (gpu::CooperatingBlocks<S>::rank() > 0) return;
  position.report(info);
  store_lengths(jacobi, scan, position);
  if constexpr (S.rows > 0 && S.flags & kVectors) jacobi.matrix.store(call, kX);
}

}  // namespace batchla::team
