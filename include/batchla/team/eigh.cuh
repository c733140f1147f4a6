// Hermitian eigenproblems with one matrix to a team: a reduction, and then implicit QR steps with
// Wilkinson's shift.
//
// Each rotation of a step follows from the one before, so every thread works all of them out, and
// applies them to its own rows of the vectors. Each warp has its own bands, and waits for no other.
#pragma once

#include "tridiagonal.cuh"

namespace batchla::team {

template <class T, Spec S>
class QrIteration {
  using G = Group<S>;
  using Real = RealOf<T>;
  using Reduction = Tridiagonal<T, S>;
  static constexpr int kN = S.cols, kLayers = S.flags & kVectors ? Reduction::kLayers : 0;
  static constexpr int kMostSteps = 30 * kN;

 public:
  // The tile must not change until the team's next barrier.
  BATCHLA_INLINE explicit QrIteration(const Reduction& reduction) : z_(reduction.a) {
    each_band([&](int i) { bands_[i] = reduction.band(i); });
  }

  // Returns whether it converged.
  BATCHLA_INLINE bool run(bool wanted) const {
#pragma unroll 1
    for (int steps = 0;; ++steps) {
      __syncwarp();
      // The last block that is not yet diagonal.
      const int last = 1 + last_where(wanted ? kN - 1 : 0, [&](int i) { return couples(i); });
      const int first = 1 + last_where(last, [&](int i) { return !couples(i); });
      if (!__any_sync(gpu::kAllLanes, last > 0) || steps == kMostSteps) return last == 0;
      if (last > 0) step(first, last);
      __syncwarp();
      each_band([&](int i) {
        if (last > 0 && first <= i && i <= last) bands_[i] = next_[i];
        if (i == first - 1) bands_[i].right = 0;
      });
    }
  }

  BATCHLA_INLINE Real value(int i) const { return bands_[i].diagonal; }

 private:
  template <class Visit>
  static BATCHLA_INLINE void each_band(Visit visit) {
    BATCHLA_UNROLL
    for (int r = 0; r < ceil_div(kN, S.lanes); ++r) {
      if (r * S.lanes + G::lane() < kN) visit(r * S.lanes + G::lane());
    }
  }

  // Before `end`, or -1 if there is none.
  template <class Holds>
  static BATCHLA_INLINE int last_where(int end, Holds holds) {
    int last = -1;
    each_band([&](int i) { last = i < end && holds(i) ? i : last; });
    return G::maximum(last);
  }

  // Whether row i and the next are joined by more than rounding errors.
  BATCHLA_INLINE bool couples(int i) const {
    const Real beside = magnitude(value(i)) + magnitude(value(i + 1));
    return magnitude(bands_[i].right) > multiply_add(beside, kRoundoff<T>, Scaling<Real>::kFloor);
  }

  BATCHLA_INLINE Real shift(int last) const {
    const Real half = (value(last - 1) - value(last)) * Real(0.5);
    const Real square = plus_square(Real(0), bands_[last - 1].right);
    const Real radicand = plus_square(square, half);
    const Real across = multiply_add(radicand, reciprocal_root(radicand), magnitude(half));
    return value(last) - sign_of(half) * square * reciprocal(across);
  }

  // Chases a bulge from `first` to `last`. The new bands go to `next_`, so that lanes which read
  // the old ones need not keep in step.
  //
  // The time goes to waiting for each root, so whatever can be made before it is. Adding `kLeast`
  // to the bulge, which is far below rounding errors, saves a test for a square of zero.
  BATCHLA_INLINE void step(int first, int last) const {
    constexpr Real kLeast = sizeof(Real) == 4 ? 0x1p-56 : 0x1p-400;
    T carried[larger(kLayers, 1)];
    each_row([&](int r, int row) { carried[r] = z_(row, first); });
    Band<Real> upper = bands_[first], lower = bands_[first + 1];
    Real bulge = upper.right, beside = bulge, moved = 0, pivot = upper.diagonal - shift(last);
#pragma unroll 4
    for (int i = first; i < last; ++i) {
      const Band<Real> ahead = bands_[i + 2];
      T right[larger(kLayers, 1)];
      each_row([&](int r, int row) { right[r] = z_(row, i + 1); });

      const Real square = plus_square(bulge * bulge, pivot), diagonal = upper.diagonal - moved;
      const Real blend = multiply_add(lower.diagonal - diagonal, bulge, (beside + beside) * pivot);
      const Real lifted = bulge * lower.right, inverse = reciprocal_root(square);
      const Real sine = bulge * inverse, cosine = pivot * inverse, mixed = blend * inverse;
      bulge = multiply_add(lifted, inverse, copysign(kLeast, lifted));
      pivot = multiply_add(cosine, mixed, -beside);
      moved = sine * mixed;
      beside = cosine * lower.right;
      if (G::lane() == 0) {
        next_[i].diagonal = diagonal + moved;
        next_[i - 1].right = square * inverse;
      }

      each_row([&](int r, int row) {
        z_(row, i) = combine(cosine, carried[r], sine, right[r]);
        carried[r] = combine(cosine, right[r], -sine, carried[r]);
      });
      upper = lower, lower = ahead;
    }
    each_row([&](int r, int row) { z_(row, last) = carried[r]; });
    if (G::lane() == 0) next_[last] = {upper.diagonal - moved, 0}, next_[last - 1].right = pivot;
  }

  template <class Visit>
  static BATCHLA_INLINE void each_row(Visit visit) {
    BATCHLA_UNROLL
    for (int r = 0; r < kLayers; ++r) {
      if ((r + 1) * G::kMembers <= kN || Reduction::own(r) >= 0) visit(r, Reduction::own(r));
    }
  }

  // p x + q y
  static BATCHLA_INLINE Real combine(Real p, Real x, Real q, Real y) {
    return multiply_add(p, x, q * y);
  }
  static BATCHLA_INLINE Complex<Real> combine(Real p, Complex<Real> x, Real q, Complex<Real> y) {
    return {combine(p, x.re, q, y.re), combine(p, x.im, q, y.im)};
  }

  // Between a warp's two copies lie a row to read past the first, and one to write before the
  // second.
  static constexpr int kRowsOfWarp = 2 * kN + 2;

  const gpu::Tile<T, S, kN, kN> z_;
  Band<Real>* const bands_ = &gpu::Tile<Band<Real>, S, kRowsOfWarp * S.warps, 1>(G::kLayout.values)(
      G::warp() * kRowsOfWarp);
  Band<Real>* const next_ = bands_ + kN + 2;
};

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
  const Survey<T, S> survey(reduction.crews, kN, entry);
  const Scaling<Real> scaling(survey.largest);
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
  const int info = survey.info(iteration.run(position.live && survey.finite));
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
