// The shortest X that minimises |R X - C|, for the R and C = Q^H B of a QR factorization, with one
// matrix to a team or to cooperating blocks. The method is that of lane.hpp.
//
// With kFactored, kX holds the result of back substitution already, and kInverse holds R's inverse.
#pragma once

#include "batchla/algorithms/jacobi/team.cuh"
#include "batchla/algorithms/lstsq/gram.cuh"
#include "batchla/algorithms/substitution/team.cuh"
#include "batchla/math/condition.hpp"

namespace batchla::team {

template <class T, Spec S, class Iteration>
class LeastSquares {
  using G = Group<S>;
  using Real = RealOf<T>;
  static constexpr int kN = S.cols;
  static constexpr bool kGiven = S.flags & kFactored;
  static constexpr int kBand = 4;  // Rows that share each load of the solution.

 public:
  BATCHLA_INLINE LeastSquares(Group<S> group, const Call& call)
      : group_(group), call_(call), position_(group, call), jacobi_(group, call) {}

  BATCHLA_INLINE void run() {
    const NormScan<T, S> scan = jacobi_.fetch();
    const bool proven = prove(scan.largest);
    const bool wanted = position_.live && (S.flags & kSpectrum || !proven);

    int rank = n_, info = scan.info(true);
    const bool rotates = __any_sync(gpu::kAllLanes, wanted);
    if (rotates) info = jacobi_.run(scan, wanted);
    if (gpu::CooperatingBlocks<S>::rank() > 0) return;
    if (rotates) {
      if constexpr (S.flags & kSpectrum) store_lengths(jacobi_, scan, position_);
      const Real least = jacobi_.lengths(0) * Real(call_.cutoff);
      while (!proven && rank > 0 && !(jacobi_.lengths(rank - 1) > least)) --rank;
      truncate(rank, Scaling<Real>(scan.largest, n_), !proven && !(invertible_ && rank == n_));
    }
    position_.report(info);
    position_.set_rank(info ? -1 : rank);
    store_residuals(rank, info == 0);
    group_.deal(info ? n_ * nrhs_ : 0, [&](int e) { x_(e % n_, e / n_) = not_a_number<T>(); });
    group_.sync();
    if constexpr (!kGiven) x_.store(call_, kX);
  }

 private:
  template <class Value>
  BATCHLA_INLINE Value total(Value x) {
    return jacobi_.subgroups.template total<G::kMembers>(x);
  }

  BATCHLA_INLINE Real total_over_blocks(Real x) {
    return gpu::CooperatingBlocks<S>(group_, call_).total(total(x));
  }

  // In the caller's result, or in a tile.
  static BATCHLA_INLINE auto solutions(const gpu::Position<S>& position) {
    if constexpr (kGiven) {
      return position.template at<T>(kX);
    } else {
      constexpr gpu::TeamJacobiLayout kLayout{S};
      return gpu::Tile<T, S, kN, S.width>(position.group, kLayout.solutions);
    }
  }

  BATCHLA_INLINE bool prove(Real largest) {
    Real squares = 0, inverse_squares = 0;
    bool proven = false;
    if constexpr (kGiven) {
      measure(binade(largest), squares, inverse_squares);
    } else {
      solve();
      proven = prove_by_comparison(binade(largest), squares);
      if (!__any_sync(gpu::kAllLanes, position_.live && !proven)) return true;
      invert(binade(largest), inverse_squares);
    }
    squares = total_over_blocks(squares), inverse_squares = total_over_blocks(inverse_squares);
    invertible_ = is_zero(inverse_squares - inverse_squares);
    group_.sync();
    if constexpr (kGiven) tighten(binade(largest), squares, inverse_squares);
    return proven || proves_full_rank(squares, inverse_squares, n_, call_.cutoff);
  }

  // The product of the Frobenius norms is at least n, which in single precision soon reaches the
  // cutoff's reciprocal. Better bounds gain up to the root of n, and are made only if that helps.
  BATCHLA_INLINE void tighten(Binade<Real> size, Real& squares, Real& inverse_squares) {
    if (proves_full_rank(squares, inverse_squares, n_, call_.cutoff)) return;
    if (!proves_full_rank(squares / n_, inverse_squares, n_, call_.cutoff)) return;
#pragma unroll 1
    for (int inverse = 0; inverse < 2; ++inverse) {
      const auto r = position_.template at<T>(inverse ? kInverse : kA);
      const Real own = block::gram_squares<T, S>(group_, r, n_, inverse ? size.unit : size.scale);
      (inverse ? inverse_squares : squares) = sqrt(total_over_blocks(own));
    }
  }

  BATCHLA_INLINE void measure(Binade<Real> size, Real& squares, Real& inverse_squares) const {
    const auto r = position_.template at<T>(kA), inverse = position_.template at<T>(kInverse);
    gpu::deal_to_blocks<S>(group_, n_, [&](int j) {
#pragma unroll 8
      for (int i = 0; i <= j; ++i) {
        squares = plus_square(squares, r(i, j) * size.scale);
        inverse_squares = plus_square(inverse_squares, inverse(i, j) * size.unit);
      }
    });
  }

  BATCHLA_INLINE void solve() const {
    constexpr int kCols = rhs_at_once<T, S>();
    if (!has_rhs<S>(group_)) return;
#pragma unroll 1
    for (int first = 0; first < S.width; first += kCols) {
      RhsPanel<T, S> x(group_);
      x.fill([&](int r, int j) {
        return first + j < S.width ? jacobi_.rhs(x.row(r), first + j) : T(0);
      });
      substitute<false, false>(x, jacobi_.matrix);
      x.each([&](T value, int r, int j) {
        if (first + j < S.width) x_(x.row(r), first + j) = value;
      });
    }
  }

  // R's comparison matrix M has the sizes of its elements, negated off the diagonal. M's inverse is
  // at least as large as R's in every element. So M^-1 e, for a column of ones, bounds the 1-norm
  // of each row of R's inverse. The largest element of M^-T M^-1 e is a tighter bound on its
  // squared 2-norm. These prove the rank of most matrices that are far from losing it. This is a
  // barrier too.
  BATCHLA_INLINE bool prove_by_comparison(Binade<Real> size, Real& squares) {
    const auto& r = jacobi_.matrix;
    group_.deal(kN, [&](int j) {
#pragma unroll 4
      for (int i = 0; i <= j; ++i) squares = plus_square(squares, r(i, j) * size.scale);
    });
    const Real all_squares = total(squares);
    const auto comparison = [&](int i, int j) {
      const T x = r(i, j) * size.scale;
      return i != j ? -magnitude(x) : is_zero(x) ? not_a_number<Real>() : largest_part(x);
    };
    bool proven = true;
    if (S.warps == 1 || gpu::uniform(group_.warp()) == S.warps - 1) {
      Panel<Real, S, S.warps> y(group_);
      y.fill([](int, int) { return Real(1); });
      substitute<false, false>(y, comparison);
      Real bound = 0;
      y.each([&](Real x, int, int) { bound = plus_square(bound, x); });
      proven = proves_full_rank(all_squares, G::template sum<S.lanes>(bound), kN, call_.cutoff);
      if (__any_sync(gpu::kAllLanes, position_.live && !proven)) {
        substitute<true, false>(y, [&](int i, int j) { return comparison(j, i); });
        bool holds = true;
        y.each(
            [&](Real x, int, int) { holds &= proves_full_rank(all_squares, x, kN, call_.cutoff); });
        proven |= group_.ballot(!holds) == 0;
      }
    }
    return group_.all(proven);
  }

  // A thread solves for one column of the inverse, which it keeps in the tile's unused triangle.
  // The longest go first.
  BATCHLA_INLINE void invert(Binade<Real> size, Real& inverse_squares) const {
    const auto& r = jacobi_.matrix;
    group_.deal(kN, [&](int job) {
      const int end = kN - 1 - job;
      T* const y = &r(end, 0);
      const T last = Divisor<T>(r(end, end))(T(size.unit));
      inverse_squares = plus_square(inverse_squares, last);
#pragma unroll 1
      for (int i = (end + group_.lane()) / kBand * kBand; i >= 0; i -= kBand) {
        if (i >= end) continue;
        T sums[kBand];
        BATCHLA_UNROLL
        for (int d = 0; d < kBand; ++d) sums[d] = i + d >= end ? T(0) : -(r(i + d, end) * last);
        const auto subtract = [&](int rows, int l, T known) {
          BATCHLA_UNROLL
          for (int d = 0; d < rows; ++d) {
            sums[d] = minus_product(sums[d], gpu::read_alone(r(i + d, l)), known);
          }
        };
#pragma unroll 4
        for (int l = i + kBand; l < end; ++l) subtract(kBand, l, y[l]);
        BATCHLA_UNROLL
        for (int d = kBand - 1; d >= 0; --d) {
          if (i + d >= end) continue;
          const T known = y[i + d] = Divisor<T>(r(i + d, i + d))(sums[d]);
          subtract(d, i + d, known);
          inverse_squares = plus_square(inverse_squares, known);
        }
      }
    });
  }

  // From the first `rank` of the orthogonal rows.
  BATCHLA_INLINE void truncate(int rank, const Scaling<Real>& scaling, bool wanted) const {
    group_.deal(wanted ? rank * nrhs_ : 0, [&](int e) {
      T& c = jacobi_.rhs(e / nrhs_, e % nrhs_);
      c = -scaling.divide(c, jacobi_.lengths(e / nrhs_));
    });
    group_.sync();
    group_.deal(wanted ? n_ * nrhs_ : 0, [&](int e) {
      const int i = e % n_, j = e / n_;
      T sum = T(0);
      for (int l = 0; l < rank; ++l) {
        const T v = conjugate(jacobi_.matrix(l, i)) * reciprocal(jacobi_.lengths(l));
        sum = minus_product(sum, v, jacobi_.rhs(l, j));
      }
      x_(i, j) = sum;
    });
  }

  BATCHLA_INLINE void store_residuals(int rank, bool good) {
    const Strided<T> c = position_.template at<T>(kB);
    const Strided<Real> residuals = position_.template at<Real>(kResiduals);
#pragma unroll 1
    for (int j = 0; j < call_.operands[kB].cols; ++j) {
      Real sum = 0;
      group_.deal(n_ - rank, [&](int i) { sum = plus_square(sum, jacobi_.rhs(rank + i, j)); });
#pragma unroll 8
      for (int i = n_ + group_.member(); i < call_.operands[kB].rows; i += G::kMembers) {
        sum = plus_square(sum, c(i, j));
      }
      sum = total(sum);
      if (position_.leads()) residuals(j) = good ? sum : not_a_number<Real>();
    }
  }

  const Group<S> group_;
  const Call& call_;
  const gpu::Position<S> position_;
  Iteration jacobi_;
  const int n_ = jacobi_.n, nrhs_ = jacobi_.nrhs;
  const decltype(solutions(position_)) x_ = solutions(position_);
  bool invertible_ = true;
};

}  // namespace batchla::team
