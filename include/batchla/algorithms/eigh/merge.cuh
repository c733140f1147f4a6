// One level of Cuppen's divide and conquer. In each *segment* of the rows, it finds the eigenvalues
// of D + z z^T, where D has those of the segment's halves, and the elements of the vectors U.
//
// Deflation first sets aside each value whose z is negligible, or which a rotation with a close one
// can make so. The others are the poles of a secular equation, with a thread for each root. As in
// Gu and Eisenstat's method, z is then made anew from the roots, which keeps the vectors
// orthogonal. A root takes the column of the pole below it.
#pragma once

#include "batchla/algorithms/strip/workspace.cuh"
#include "batchla/math/order.hpp"
#include "batchla/math/root.hpp"
#include "batchla/math/secular.hpp"

namespace batchla::tiled {

struct Segment {
  int first, middle, end;
};

template <class Real, Spec S>
class Merge {
  using Work = Workspace<Real, S>;
  static constexpr int kTile = Work::kTile;
  static constexpr Real kNegligible = 4 * kRoundoff<Real>;

 public:
  struct alignas(4 * sizeof(Real) > 16 ? 16 : 4 * sizeof(Real)) Rotation {
    Real cosine, sine;
    int dropped, kept;
  };

  // `rotations` has room for one in each row.
  BATCHLA_INLINE Merge(const Work& work, Rotation* rotations)
      : work_(work), rotations_(rotations) {}

  // For each column. Before the first level, these are the caller's to set.
  BATCHLA_INLINE SecularRoot<Real>* roots() const {
    return work_.template row_values<SecularRoot<Real>>();
  }

  // For the caller: which column of U comes at each place of the result.
  BATCHLA_INLINE int* order() const { return rotation_counts() + work_.rows(); }

  // `segment_of(i)` gives row i's segment, and `z(i, segment)` its z. This ends with a barrier.
  template <class SegmentOf, class Z>
  BATCHLA_INLINE void solve(SegmentOf segment_of, Z z) const {
    const auto each_row = [&](auto visit) {
      work_.deal(work_.m(), [&](int i) { visit(i, segment_of(i)); });
      work_.group.sync();
    };
    each_row([&](int i, Segment s) {
      const Real value = roots()[i].value();
      rows()[i] = {value, z(i, s)}, roots()[i] = {value, 0}, scales()[i] = 0;
    });
    each_row([&](int i, Segment s) {
      const int place = s.first + place_among(s.end - s.first, i - s.first,
                                              [&](int k) { return -rows()[s.first + k].place; });
      poles()[place] = rows()[i], owners()[place] = i;
    });
    each_row([&](int i, Segment s) {
      if (i == s.first) deflate(s);
    });
    const auto each_pole = [&](auto visit) {
      each_row([&](int i, Segment s) {
        const int count = counts()[s.first];
        if (i - s.first < count) visit(i, s.first, count);
      });
    };
    each_pole([&](int i, int first, int count) {
      roots()[owners()[i]] = sorted_roots()[i] =
          secular_root(poles() + first, count, i - first, weights()[first]);
    });
    each_pole([&](int i, int first, int count) { renew_z(i, first, count); });
    each_pole([&](int i, int first, int count) {
      const SecularRoot<Real> root = sorted_roots()[i];
      Real squares = 0;
#pragma unroll 4
      for (int k = first; k < first + count; ++k) {
        squares = plus_square(squares,
                              poles()[k].weight * reciprocal(root.distance_to(poles()[k].place)));
      }
      scales()[owners()[i]] = reciprocal_root(squares);
    });
  }

  // Of U, before the rotations. A deflated row's z is 0, and so is a deflated column's scale.
  BATCHLA_INLINE Real element(int i, int j) const {
    const Pole<Real> row = rows()[i];
    const Real scale = scales()[j],
               x = row.weight * reciprocal(roots()[j].distance_to(row.place)) * scale;
    return scale == 0 ? Real(i == j) : row.weight == 0 ? 0 : x;
  }

  // Takes a column of the segment's U back through the deflation's rotations.
  template <class Column>
  BATCHLA_INLINE void rotate(Segment s, Column u) const {
#pragma unroll 1
    for (int k = s.first + rotation_counts()[s.first] - 1; k >= s.first; --k) {
      const Rotation g = rotations_[k];
      const Real x = u(g.dropped), y = u(g.kept);
      u(g.dropped) = multiply_add(g.cosine, x, g.sine * y),
      u(g.kept) = multiply_add(g.cosine, y, -g.sine * x);
    }
  }

 private:
  // For each row, its value in D and its z. For each column, the reciprocal of its length.
  BATCHLA_INLINE Pole<Real>* rows() const { return work_.template row_values<Pole<Real>>(1); }
  BATCHLA_INLINE Real* scales() const { return work_.template row_values<Real>(4); }
  BATCHLA_INLINE int* rotation_counts() const {
    return reinterpret_cast<int*>(scales() + work_.rows());
  }

  // These borrow the strip. They are in the poles' order, or stand at each segment's first row.
  template <class V>
  BATCHLA_INLINE V* borrowed(int reals) const {
    return reinterpret_cast<V*>(work_.strip().data + reals * work_.rows());
  }
  BATCHLA_INLINE Pole<Real>* poles() const { return borrowed<Pole<Real>>(0); }
  BATCHLA_INLINE SecularRoot<Real>* sorted_roots() const { return borrowed<SecularRoot<Real>>(2); }
  BATCHLA_INLINE int* owners() const { return borrowed<int>(4); }
  BATCHLA_INLINE int* counts() const { return borrowed<int>(5); }
  BATCHLA_INLINE Real* weights() const { return borrowed<Real>(6); }

  // Takes the sorted values with their z, and leaves the poles that remain at the segment's start.
  BATCHLA_INLINE void deflate(Segment s) const {
    // Values that z does not reach have no say, so a block that stands alone keeps its own scale.
    Real size = kLeastSecularScale<Real>;
#pragma unroll 4
    for (int k = s.first; k < s.end; ++k) {
      const Pole<Real> pole = poles()[k];
      size = maximum(size, pole.weight == 0 ? 0 : plus_square(magnitude(pole.place), pole.weight));
    }
    int count = 0, rotations = 0, owner;
    Pole<Real> last;
    Real sum = 0;
#pragma unroll 1
    for (int k = s.first; k < s.end; ++k) {
      Pole<Real> pole = poles()[k];
      const int row = owners()[k];
      const Real square = pole.weight * pole.weight;
      if (square <= kNegligible * kNegligible * size) {
        rows()[row].weight = 0;
        continue;
      }
      sum += square;
      const Real gap = count ? pole.place - last.place : 0,
                 both = count ? plus_square(square, last.weight) : 0;
      if (count && gap * magnitude(pole.weight * last.weight) <= kNegligible * size * both) {
        const Root<Real> length(both);
        const Real cosine = length.divide(pole.weight), sine = length.divide(last.weight),
                   shift = gap * sine * sine;
        rotations_[s.first + rotations++] = {cosine, sine, owner, row};
        roots()[owner] = {last.place + shift, 0}, rows()[owner].weight = 0;
        rows()[row] = pole = {larger(pole.place - shift, last.place), length.value};
        --count;
      }
      last = pole, owner = row;
      poles()[s.first + count] = {pole.place, pole.weight * pole.weight},
                        owners()[s.first + count] = row;
      ++count;
    }
    counts()[s.first] = count, weights()[s.first] = sum, rotation_counts()[s.first] = rotations;
  }

  // Loewner's formula, with each root beside a pole, so that the product stays in range.
  BATCHLA_INLINE void renew_z(int i, int first, int count) const {
    const Real place = poles()[i].place;
    Real square = 1;
#pragma unroll 4
    for (int k = first; k < first + count; ++k) {
      const Real gap = k == i ? -1 : place - poles()[k].place;
      square *= sorted_roots()[k].distance_to(place) * reciprocal(gap);
    }
    Real& z = rows()[owners()[i]].weight;
    poles()[i].weight = z = sign_of(z) * square_root(square);
  }

  const Work& work_;
  Rotation* const rotations_;
};

}  // namespace batchla::tiled
