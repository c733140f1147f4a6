// T = Z diag(values) Z^T for a team's real tridiagonal T, by QR steps with Wilkinson's shift.
//
// A step's rotations each depend on the one before, which makes a long chain. Chasing a bulge would
// put a square root in every link of that chain. As Sameh and Kuck found, the rotations also follow
// from the leading minors of the shifted matrix, whose recurrence takes only products. So a step
// has three parts. Every thread runs through that recurrence. The lanes then share out the rows,
// and take their square roots side by side. Last, every thread rotates its own rows of the vectors.
//
// Each warp has its own copy of T, and waits for no other.
#pragma once

#include "batchla/algorithms/eigh/tridiagonal.cuh"
#include "batchla/math/tridiagonal.hpp"

namespace batchla::team {

template <class T, Spec S>
class QrIteration {
  using G = Group<S>;
  using Real = RealOf<T>;
  using Reduction = Tridiagonal<T, S>;
  static constexpr int kN = S.cols, kOwnBands = ceil_div(kN, S.lanes), kMaxSteps = max_qr_steps(kN);
  static constexpr gpu::EighLayout kLayout{S};

 public:
  // The tile must not change until the team's next barrier.
  BATCHLA_INLINE QrIteration(Group<S> group, const Reduction& reduction)
      : group_(group), reduction_(reduction), z_(reduction.a) {
    each_band([&](int, int i) { bands_[i] = reduction.band(i); });
  }

  // Returns whether it converged.
  BATCHLA_INLINE bool run(bool wanted) const {
#pragma unroll 1
    for (int steps = 0;; ++steps) {
      __syncwarp();
      bool coupled[kOwnBands];
      each_band([&](int r, int i) { coupled[r] = couples(i); });
      // The last block that is not yet diagonal. A team that has none steps on one row, in vain.
      const int last = 1 + last_where(wanted ? kN - 1 : 0, [&](int r) { return coupled[r]; });
      const int first = 1 + last_where(last, [&](int r) { return !coupled[r]; });
      if (!__any_sync(gpu::kAllLanes, last > 0) || steps == kMaxSteps) return last == 0;
      const Real shift =
          last > 0 ? wilkinson_shift(value(last - 1), bands_[last - 1].right, value(last)) : 0;
      find_minors(first, last, shift);
      __syncwarp();
      rotate_bands(first, last, shift);
      if constexpr (S.flags & kVectors) rotate_vectors(first, last);
    }
  }

  BATCHLA_INLINE Real value(int i) const { return bands_[i].diagonal; }

 private:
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
  BATCHLA_INLINE void find_minors(int first, int last, Real shift) const {
    constexpr int kUnscaled = sizeof(Real) / 2;
    Real minor = value(first) - shift, previous = 1, squares = 1, right = bands_[first].right;
#pragma unroll 1
    for (int i = first; i <= last; i += gpu::kMinorsAtOnce) {
      Band<Real> below[gpu::kMinorsAtOnce];
      BATCHLA_UNROLL
      for (int d = 0; d < gpu::kMinorsAtOnce; ++d) below[d] = bands_[i + d + 1];
      BATCHLA_UNROLL
      for (int d = 0; d < gpu::kMinorsAtOnce; ++d) {
        if (group_.lane() == 0) links_[i + d].minor = {minor, squares};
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
  BATCHLA_INLINE void rotate_bands(int first, int last, Real shift) const {
    const auto each_in_block = [&](auto visit) {
      each_band([&](int r, int i) {
        if (first <= i && i <= last) visit(r, i);
      });
    };
    Real pivots[kOwnBands], lengths[kOwnBands], moved[kOwnBands];
    Givens rotations[kOwnBands];
    each_band([&](int r, int i) {
      const Minor minor = links_[i].minor;
      const Real pivot = minor.value * reciprocal_root(minor.squares), right = bands_[i].right;
      const Real square = plus_square(right * right, pivot), inverse = reciprocal_root(square);
      pivots[r] = pivot, lengths[r] = i == last ? pivot : square * inverse;
      rotations[r] = {pivot * inverse, right * inverse};
    });
    each_in_block([&](int r, int i) { links_[i].rotation = rotations[r]; });
    __syncwarp();
    Real diagonals[kOwnBands];
    each_band([&](int r, int i) {
      const Givens stored = links_[i - 1].rotation, above = i == first ? Givens{1, 0} : stored;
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

  BATCHLA_INLINE void rotate_vectors(int first, int last) const {
    constexpr int kDepth = S.lanes < 16 ? 4 : 8;
    struct Loaded {
      Givens rotation;
      T right[Reduction::kLayers];
    };
    T carried[Reduction::kLayers];
    each_row([&](int r, int row) { carried[r] = z_(row, first); });
    in_batches<Loaded, kDepth>(
        first, last,
        [&](int i, Loaded& x) {
          x.rotation = links_[i].rotation;
          each_row([&](int r, int row) { x.right[r] = z_(row, i + 1); });
        },
        [&](int i, const Loaded& x) {
          each_row([&](int r, int row) {
            z_(row, i) = combine(x.rotation.cosine, carried[r], x.rotation.sine, x.right[r]);
            carried[r] = combine(-x.rotation.sine, carried[r], x.rotation.cosine, x.right[r]);
          });
        });
    each_row([&](int r, int row) { z_(row, last) = carried[r]; });
  }

  template <class Visit>
  BATCHLA_INLINE void each_row(Visit visit) const {
    BATCHLA_UNROLL
    for (int r = 0; r < Reduction::kLayers; ++r) {
      if ((r + 1) * G::kMembers <= kN || reduction_.own(r) >= 0) visit(r, reduction_.own(r));
    }
  }

  // p x + q y
  static BATCHLA_INLINE Real combine(Real p, Real x, Real q, Real y) {
    return multiply_add(p, x, q * y);
  }
  static BATCHLA_INLINE Complex<Real> combine(Real p, Complex<Real> x, Real q, Complex<Real> y) {
    return {combine(p, x.re, q, y.re), combine(p, x.im, q, y.im)};
  }

  const Group<S> group_;
  const Reduction& reduction_;
  const gpu::Tile<T, S, kN, kN> z_;
  Band<Real>* const bands_ = &gpu::Tile<Band<Real>, S, band_rows(S) * S.warps, 1>(
      group_, kLayout.bands)(group_.warp() * band_rows(S) + 1);
  Link* const links_ = reinterpret_cast<Link*>(bands_ + kN + gpu::kMinorsAtOnce);
};

}  // namespace batchla::team
