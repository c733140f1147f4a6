// T = Z diag(values) Z^T for a team's real tridiagonal T, by QR steps with Wilkinson's shift.
//
// A step's rotations each depend on the one before, which makes a long chain. Chasing a bulge would
// put a square root in every link of that chain. As Sameh and Kuck found, the rotations also follow
// from the leading minors of the shifted matrix, whose recurrence takes only products. So a step
// has three parts. Every thread runs through that recurrence. The lanes then share out the rows,
// and take their square roots side by side. Last, every thread rotates its own rows of the vectors.
//
// The first `width` columns of those rows are in registers. In a team of several warps, they take
// turns to make a step, while the others apply the steps before.
#pragma once

#include "batchla/algorithms/eigh/tridiagonal.cuh"
#include "batchla/math/tridiagonal.hpp"

namespace batchla::team {

template <class T, Spec S>
class QrIteration {
  using Real = RealOf<T>;
  using Rows = Layers<S>;
  static constexpr int kN = S.cols, kOwnBands = ceil_div(kN, S.lanes), kMaxSteps = max_qr_steps(kN);
  static constexpr int kHeld = S.width;
  static constexpr gpu::EighLayout kLayout{S};
  using Held = T[Rows::kCount][kHeld];

 public:
  // The tile must not change until the team's next barrier.
  BATCHLA_INLINE QrIteration(Group<S> group, const Tridiagonal<T, S>& reduction)
      : group_(group), z_(reduction.a) {
    group.deal(kN, [&](int i) { bands_[i] = reduction.band(i); });
  }

  // Returns whether it converged. This is a barrier too.
  BATCHLA_INLINE bool run(bool wanted) const {
    Held held;
    each_held([&](int r, int i, int j) { held[r][j] = z_(larger(i, 0), j); });
    const bool converged = S.warps > 1 ? take_turns(wanted, held) : take_all_steps(wanted, held);
    each_held([&](int r, int i, int j) {
      if (i >= 0) z_(i, j) = held[r][j];
    });
    group_.sync();
    return converged;
  }

  BATCHLA_INLINE Real value(int i) const { return bands_[i].diagonal; }

 private:
  // The rows of a step.
  struct Block {
    int first, last;
  };

  // When its rotation is made, a row's diagonal element is `value` over the root of `squares`.
  struct alignas(Band<Real>) Minor {
    Real value, squares;
  };

  struct alignas(Band<Real>) Givens {
    Real cosine, sine;
  };

  union Link {
    Minor minor;
    Givens rotation;
  };

  using Links = Line<Link, S>;

  BATCHLA_INLINE Links links(int step) const {
    return {group_, step % kLayout.steps_kept * kLayout.step_bytes};
  }

  BATCHLA_INLINE bool take_all_steps(bool wanted, Held& held) const {
#pragma unroll 1
    for (int step = 0;; ++step) {
      __syncwarp();
      const Block block = last_block(wanted);
      if (!__any_sync(gpu::kAllLanes, block.last > 0) || step == kMaxSteps) return block.last == 0;
      make_step(block, links(step));
      rotate_vectors(block, links(step), held);
    }
  }

  BATCHLA_INLINE bool take_turns(bool wanted, Held& held) const {
    const auto block = [&](int step) -> Block& {
      return group_.template shared<Block>(kLayout.blocks)[step % kLayout.steps_kept];
    };
#pragma unroll 1
    for (int step = 0, applied = 0;; ++step) {
      group_.sync();
      const bool converged = step > 0 && block(step - 1).last == 0;
      const bool ends = converged || step > kMaxSteps;
      if (gpu::uniform(!ends && step % S.warps == group_.warp())) {
        const Block own = last_block(wanted);
        if (group_.lane() == 0) block(step) = own;
        make_step(own, links(step));
        continue;
      }
#pragma unroll 1
      for (; applied < step; ++applied) rotate_vectors(block(applied), links(applied), held);
      if (ends) return converged;
    }
  }

  // The last that is not yet diagonal. A team that has none steps on one row, in vain.
  BATCHLA_INLINE Block last_block(bool wanted) const {
    bool coupled[kOwnBands];
    each_band([&](int r, int i) { coupled[r] = couples(i); });
    const int last = 1 + last_where(wanted ? kN - 1 : 0, [&](int r) { return coupled[r]; });
    return {1 + last_where(last, [&](int r) { return !coupled[r]; }), last};
  }

  BATCHLA_INLINE void make_step(Block block, Links links) const {
    const auto [first, last] = block;
    const Real shift =
        last > 0 ? wilkinson_shift(value(last - 1), bands_[last - 1].right, value(last)) : 0;
    find_minors(first, last, shift, links);
    __syncwarp();
    rotate_bands(first, last, shift, links);
  }

  // Calls `visit(its place among this lane's, row)`.
  template <class Visit>
  BATCHLA_INLINE void each_band(Visit visit) const {
    BATCHLA_UNROLL
    for (int r = 0; r < kOwnBands; ++r) {
      if (r * S.lanes + group_.lane() < kN) visit(r, r * S.lanes + group_.lane());
    }
  }

  // Before `end`, or -1 if there is none.
  template <class Holds>
  BATCHLA_INLINE int last_where(int end, Holds holds) const {
    int last = -1;
    each_band([&](int r, int i) { last = i < end && holds(r) ? i : last; });
    return group_.maximum(last);
  }

  BATCHLA_INLINE bool couples(int i) const {
    return are_coupled(value(i), bands_[i].right, value(i + 1));
  }

  // A power of two that brings a positive normal number into [1/4, 1], if it is applied twice.
  static BATCHLA_INLINE Real root_scale(Real x) {
    const unsigned one = leading_bits(Real(1)), exponent = one | leading_bits(Real(2));
    return from_leading_bits<Real>((3 * one - leading_bits(x)) / 2 & exponent);
  }

  // A row multiplies `squares` by the square of something between `Scaling`'s floor and its top,
  // which stays in range for `kUnscaled` rows. What it makes past `last` is never used.
  BATCHLA_INLINE void find_minors(int first, int last, Real shift, Links links) const {
    constexpr int kUnscaled = sizeof(Real) / 2;
    Real minor = value(first) - shift, previous = 1, squares = 1, right = bands_[first].right;
#pragma unroll 1
    for (int i = first; i <= last; i += gpu::kMinorsAtOnce) {
      Band<Real> below[gpu::kMinorsAtOnce];
      BATCHLA_UNROLL
      for (int d = 0; d < gpu::kMinorsAtOnce; ++d) below[d] = bands_[i + d + 1];
      BATCHLA_UNROLL
      for (int d = 0; d < gpu::kMinorsAtOnce; ++d) {
        if (group_.lane() == 0) links[i + d].minor = {minor, squares};
        const Real square = right * right;
        const Real next = multiply_add(below[d].diagonal - shift, minor, -(square * previous));
        squares = multiply_add(square, squares, minor * minor);
        previous = minor, minor = next, right = below[d].right;
        if ((d + 1) % kUnscaled == 0) {
          const Real scale = root_scale(squares);
          minor *= scale, previous *= scale, squares *= scale * scale;
        }
      }
    }
  }

  // Turns the minors into rotations. Each moves a share of a diagonal element to the one above,
  // which waits in the place of the element that the rotation clears. Rows outside the block are
  // worked out too, but not stored: with no branches, a lane's rows hide each other's latency.
  // Their rotations are the identity.
  BATCHLA_INLINE void rotate_bands(int first, int last, Real shift, Links links) const {
    const auto each_in_block = [&](auto visit) {
      each_band([&](int r, int i) {
        if (first <= i && i <= last) visit(r, i);
      });
    };
    Real pivots[kOwnBands], lengths[kOwnBands], moved[kOwnBands];
    Givens rotations[kOwnBands];
    each_band([&](int r, int i) {
      const Minor minor = links[i].minor;
      const Real pivot = minor.value * reciprocal_root(minor.squares), right = bands_[i].right;
      const Real square = plus_square(right * right, pivot), inverse = reciprocal_root(square);
      pivots[r] = pivot, lengths[r] = i == last ? pivot : square * inverse;
      rotations[r] = {pivot * inverse, right * inverse};
    });
    each_band([&](int r, int i) {
      links[i].rotation = first <= i && i < last ? rotations[r] : Givens{1, 0};
    });
    __syncwarp();
    Real diagonals[kOwnBands];
    each_band([&](int r, int i) {
      const Givens stored = links[larger(i - 1, 0)].rotation,
                   above = i == first ? Givens{1, 0} : stored;
      const Real sum = multiply_add(above.cosine, pivots[r], value(i + 1) - shift);
      moved[r] = select<Real>(i == last, 0, rotations[r].sine * rotations[r].sine * sum);
      lengths[r] *= above.sine;
    });
    each_in_block([&](int r, int i) { bands_[i].right = moved[r]; });
    __syncwarp();
    each_band([&](int r, int i) {
      diagonals[r] = value(i) - (select<Real>(i == first, 0, bands_[i - 1].right) - moved[r]);
    });
    each_in_block([&](int r, int i) {
      bands_[i].diagonal = diagonals[r];
      bands_[i - 1].right = lengths[r];
    });
  }

  template <class Visit>
  BATCHLA_INLINE void each_held(Visit visit) const {
    if constexpr (!(S.flags & kVectors)) return;
    Rows::each(group_, [&](int r, int i) {
      BATCHLA_UNROLL
      for (int j = 0; j < kHeld; ++j) visit(r, i, j);
    });
  }

  BATCHLA_INLINE void rotate_vectors(Block block, Links links, Held& held) const {
    if constexpr (!(S.flags & kVectors)) return;
    constexpr int kRun = Rows::kCount * sizeof(T) > 8 ? 4 : 8;
    each_place<kHeld - 1, kRun>(
        [&](int first, int end) { return first < block.last && block.first < end; },
        [&](int j) {
          const Givens rotation = links.at(j).rotation;
          Rows::each(group_, [&](int r, int) { rotate(rotation, held[r][j], held[r][j + 1]); });
        });
    if (kHeld == kN || block.last < kHeld) return;
    each_row([&](int r, int i) { z_(i, kHeld - 1) = held[r][kHeld - 1]; });
    rotate_in_tile(larger(block.first, kHeld - 1), block.last, links);
    each_row([&](int r, int i) { held[r][kHeld - 1] = z_(i, kHeld - 1); });
  }

  BATCHLA_INLINE void rotate_in_tile(int first, int last, Links links) const {
    struct Loaded {
      Givens rotation;
      T right[Rows::kCount];
    };
    T carried[Rows::kCount];
    each_row([&](int r, int i) { carried[r] = z_(i, first); });
    in_batches<Loaded, 4>(
        first, last,
        [&](int j, Loaded& x) {
          x.rotation = links[j].rotation;
          each_row([&](int r, int i) { x.right[r] = z_(i, j + 1); });
        },
        [&](int j, Loaded& x) {
          each_row([&](int r, int i) {
            rotate(x.rotation, carried[r], x.right[r]);
            z_(i, j) = carried[r], carried[r] = x.right[r];
          });
        });
    each_row([&](int r, int i) { z_(i, last) = carried[r]; });
  }

  template <class Visit>
  BATCHLA_INLINE void each_row(Visit visit) const {
    Rows::each_present(group_, visit);
  }

  static BATCHLA_INLINE void rotate(Givens rotation, T& left, T& right) {
    const T old = left;
    left = combine(rotation.cosine, old, rotation.sine, right);
    right = combine(-rotation.sine, old, rotation.cosine, right);
  }

  // p x + q y
  static BATCHLA_INLINE Real combine(Real p, Real x, Real q, Real y) {
    return multiply_add(p, x, q * y);
  }
  static BATCHLA_INLINE Complex<Real> combine(Real p, Complex<Real> x, Real q, Complex<Real> y) {
    return {combine(p, x.re, q, y.re), combine(p, x.im, q, y.im)};
  }

  const Group<S> group_;
  const gpu::Tile<T, S, kN, kN> z_;
  Band<Real>* const bands_ =
      &gpu::Tile<Band<Real>, S, band_rows(S) + 2, 1>(group_, kLayout.bands)(1);
};

}  // namespace batchla::team
