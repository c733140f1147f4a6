// One-sided Jacobi on the rows of an upper triangular R, with one matrix to a team.
//
// Rotations from the left make the rows orthogonal: U^H R = diag(lengths) V^H. They are not kept,
// but are applied to any right-hand sides too. R may have any scale and rank.
//
// The rows stand in a line. Each row at an odd place meets its left and then its right neighbour,
// and the two change places, so that after n rounds all pairs have met. A subgroup keeps the row at
// one odd place in its registers, and only those at even places pass through shared memory.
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
  static constexpr gpu::TeamJacobiLayout kLayout{S};

  const Group<S> group_;

 public:
  static constexpr int n = kN, nrhs = S.width;
  gpu::Tile<T, S, kN, kN> matrix{group_, kLayout.matrix};
  gpu::Tile<T, S, kN, larger(S.width, 1)> rhs{group_, kLayout.rhs};
  gpu::Tile<Real, S, kN + 1, 1> lengths{group_, kLayout.lengths};
  gpu::Subgroups<S> subgroups{group_, kLayout.reductions};

  BATCHLA_INLINE Jacobi(Group<S> group, const Call& call) : group_(group), call_(call) {}

  BATCHLA_INLINE NormScan<T, S> fetch() {
    gpu::Tile<T, S, kN, kN, kTriangular | kUpper, kN>(group_, kLayout.matrix).fetch(call_, kA);
    if constexpr (S.width > 0) rhs.fetch(call_, kB);
    group_.finish_copies();
    return {group_, subgroups, kN, [&](int i, int j) { return matrix(j, i); }};
  }

  // Leaves in the tiles the scaled, orthogonal rows, longest first, or NaN. Returns info. The whole
  // group must call this, even for a matrix that is not `wanted`.
  BATCHLA_INLINE int run(const NormScan<T, S>& scan, bool wanted) {
    const Scaling<Real> scaling(scan.largest, n);
    const Row even = read_row(2 * subgroup_, scaling);
    kept_ = read_row(2 * subgroup_ + 1, scaling);
    group_.sync();
    even.post(slot(group_.thread()));
    group_.sync();

    bool active = wanted && scan.finite, reversed = false;
#pragma unroll 1
    for (int sweep = 0; sweep < max_sweeps(n) && __any_sync(gpu::kAllLanes, active); ++sweep) {
      bool significant = false;
#pragma unroll 1
      for (int round = 0; round < 2 * kPairs; ++round) {
        if (warp_has_rows_) significant |= meet(round % 2, active);
        group_.sync();
      }
      reversed ^= active;
      active = !group_.all(!significant);
    }
    const int info = scan.info(!active);
    sort(reversed, info == 0);
    return info;
  }

 private:
  BATCHLA_INLINE Row read_row(int i, const Scaling<Real>& scaling) const {
    Row row{};
    if (i >= kN) return row;
    row.each(subgroups, kN, S.width, [&](T& x, int j, bool is_rhs) {
      x = is_rhs ? rhs(i, j) : j >= i ? scaling.apply(matrix(i, j)) : T(0);
    });
    return row;
  }

  // The rows at even places take the memory of the matrix's tile.
  BATCHLA_INLINE auto* slot(int thread) const {
    return group_.template shared<typename Row::Piece>(kLayout.matrix) + thread;
  }

  // Returns whether the rotation was significant.
  BATCHLA_INLINE bool meet(int to_the_right, bool active) {
    // The subgroup at the line's end takes the slot that is idle, and changes nothing.
    const bool meets = subgroup_ + to_the_right < kPairs;
    const int step = meets ? 1 : subgroup_ < kPairs ? 1 - kPairs : 0;
    const int thread = group_.thread() + to_the_right * step * S.splits;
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
    Row rows[] = {Row::collect(slot(group_.thread())), kept_};
    Real sizes[2];
    int places[2];
    const bool speaks = subgroup_ < kPairs && subgroups.member() == 0;
    BATCHLA_UNROLL
    for (int half = 0; half < 2; ++half) {
      sizes[half] = rows[half].length(subgroups);
      const bool filler = kN % 2 && 2 * subgroup_ + half == (reversed ? 0 : kN);
      if (speaks) lengths(2 * subgroup_ + half) = filler ? -1 : good ? sizes[half] : 0;
    }
    group_.sync();
    BATCHLA_UNROLL
    for (int half = 0; half < 2; ++half) {
      const auto key = [&](int k) { return lengths(k); };
      places[half] = subgroup_ < kPairs ? place_among(2 * kPairs, 2 * subgroup_ + half, key) : kN;
    }
    group_.sync();
    BATCHLA_UNROLL
    for (int half = 0; half < 2; ++half) {
      if (speaks) lengths(places[half]) = good ? sizes[half] : not_a_number<Real>();
      if (places[half] >= kN || (S.routine == kOrthogonalize && !(S.flags & kVectors))) continue;
      rows[half].each(subgroups, kN, S.width, [&](T x, int j, bool is_rhs) {
        (is_rhs ? rhs(places[half], j) : matrix(places[half], j)) = good ? x : not_a_number<T>();
      });
    }
    group_.sync();
  }

  const Call& call_;
  Row kept_;
  const int subgroup_ = group_.member() / S.splits;
  const bool warp_has_rows_ = (S.warps - 1) * S.lanes < kPairs * S.splits ||
                              gpu::uniform(group_.warp()) * S.lanes < kPairs * S.splits;
};

// Writes the singular values. `jacobi` may be the block tier's too.
template <class T, Spec S, class Iteration>
BATCHLA_INLINE void store_lengths(const Iteration& jacobi, const NormScan<T, S>& scan,
                                  const gpu::Position<S>& position) {
  const Scaling<RealOf<T>> scaling(scan.largest, jacobi.n);
  const auto values = position.template at<RealOf<T>>(kValues);
  position.group.deal(position.live ? jacobi.n : 0,
                      [&](int k) { values(k) = scaling.undo(jacobi.lengths(k)); });
}

}  // namespace batchla::team
