// A = Q R by Householder's reflectors, and products and solves with the factors, with one matrix to
// a team.
//
// The matrix is in its tile, and may have any shape and rank. The trailing matrix is in registers,
// where `splits` lanes share each column. Each reflector goes to the tile as it is made, and is
// read from there by everything that applies it.
#pragma once

#include "batchla/algorithms/substitution/team.cuh"
#include "batchla/math/order.hpp"
#include "batchla/math/reflector.hpp"

namespace batchla::team {

template <class T, Spec S>
class Qr {
  using G = Group<S>;
  using Real = RealOf<T>;
  using A = Panel<T, S, S.cols, S.splits>;
  using Q = Panel<T, S, S.steps(), S.splits>;

  // Registers cannot be indexed, so each of a thread's columns has its own code: a phase.
  static constexpr int kPhases = Q::kCols, kPhaseSteps = A::kAcross;

 public:
  BATCHLA_INLINE explicit Qr(Group<S> group) : group_(group) {}

  BATCHLA_INLINE int factor() {
    A a(group_);
    a.fill([&](int r, int j) { return tiles_.matrix(a.row(r), j); });
    const bool finite = a.all_finite();
    factor_from<0>(a);
    group_.sync();
    a.each([&](T x, int r, int j) {
      if (a.row(r) < j) tiles_.matrix(a.row(r), j) = x;
    });
    return finite ? 0 : kNotFinite;
  }

  // Takes the tiles as factors whose own info is `prior`, and returns the routine's info.
  BATCHLA_INLINE int adopt(bool, int prior) const {
    if constexpr (S.task != kSolve) return prior;
    const int zero =
        first_step_where<S>(group_, [&](int k) { return is_zero(tiles_.matrix(k, k)); });
    const int bad = first_step_where<S>(group_, [&](int k) {
      return S.flags & kColumnPivoting && !is_new_column(k, S.cols, tiles_.pivots);
    });
    return bad ? kBadPivots : prior ? prior : zero;
  }

  // They are in the tiles already.
  BATCHLA_INLINE void write_factors(bool good) const {
    group_.sync();
    if (good) return;
#pragma unroll 1
    for (int e = group_.member(); e < S.rows * S.cols; e += G::kMembers) {
      tiles_.matrix(e / S.cols, e % S.cols) = not_a_number<T>();
      if (e < S.steps()) tiles_.tau(e) = not_a_number<T>();
    }
  }

  BATCHLA_INLINE void solve(int first_col, bool good) const {
    if constexpr (forms_q_in_place(S)) {
      Q q(group_);
      q.fill([&](int r, int j) { return T(q.row(r) == j); });
      accumulate_from<kPhases - 1>(q);
      group_.sync();
      q.each([&](T x, int r, int j) { tiles_.rhs(q.row(r), j) = good ? x : not_a_number<T>(); });
    } else if (has_rhs<S>(group_)) {
      const auto from = [&](int r) { return Distribution<S, 1>(group_).row(r); };
      const auto to = [&](int r) {
        return good && from(r) < S.cols ? column_at(from(r)) : from(r);
      };
      solve_tile(tiles_, first_col, good, from, to, [&](RhsPanel<T, S>& x) { transform(x); });
    }
  }

 private:
  // The lanes of one warp, which share out a column to make its reflector.
  struct Lanes {
    static BATCHLA_INLINE Real largest(Real x) {
      return from_leading_bits<Real>(G::maximum(leading_bits(x) | !is_zero(x)));
    }
    static BATCHLA_INLINE Real total(Real x) { return G::template sum<S.lanes>(x); }
  };

  BATCHLA_INLINE int column_at(int k) const {
    return S.flags & kColumnPivoting ? tiles_.pivots(k) : k;
  }

  static BATCHLA_INLINE constexpr int end_of(int phase) {
    return smaller((phase + 1) * kPhaseSteps, S.steps());
  }

  template <int C>
  BATCHLA_INLINE void factor_from(A& a) const {
    constexpr int kFirst = C * kPhaseSteps;
#pragma unroll 1
    for (int k = kFirst; k < end_of(C); ++k) {
      if (warp_ == A::warp_of(k)) {
        BATCHLA_UNROLL
        for (int r = kFirst / S.splits; r < A::kRows; ++r) {
          if (a.col(C) == k && a.has_row(r)) tiles_.matrix(a.row(r), k) = a.values[r][C];
        }
        __syncwarp();
        make_reflector<kFirst, end_of(C)>(k);
      }
      group_.sync();
      reflect<kFirst, end_of(C), C>(a, k, conjugate(tiles_.tau(k)));
    }
    if constexpr (C + 1 < kPhases) factor_from<C + 1>(a);
  }

  // Backwards, because the later reflectors leave most of the identity as it is.
  template <int C>
  BATCHLA_INLINE void accumulate_from(Q& q) const {
#pragma unroll 1
    for (int k = end_of(C) - 1; k >= C * kPhaseSteps; --k) {
      reflect<C * kPhaseSteps, end_of(C), C>(q, k, tiles_.tau(k));
    }
    if constexpr (C > 0) accumulate_from<C - 1>(q);
  }

  BATCHLA_INLINE void transform(RhsPanel<T, S>& x) const {
    constexpr bool kAdjoint = applies_adjoint(S.routine, S.flags);
#pragma unroll 1
    for (int step = 0; step < S.steps(); ++step) {
      const int k = kAdjoint ? step : S.steps() - 1 - step;
      reflect<0, S.steps(), 0>(x, k, conjugate_if(kAdjoint, tiles_.tau(k)));
    }
    if constexpr (S.task == kSolve) {
      substitute<false, false>(x, [&](int i, int j) { return tiles_.matrix(i, j); });
    }
  }

  // Here and below, k is known to be from `First` to before `End`, which settles for most of a
  // thread's rows whether they lie below it.
  template <int End, class X>
  static BATCHLA_INLINE bool is_below(const X& x, int r, int k) {
    return x.has_row(r) && (r * X::kSplits >= End || x.row(r) > k);
  }

  template <int First, int End>
  BATCHLA_INLINE void make_reflector(int k) const {
    using X = Distribution<S, 1>;
    const X column(group_);
    T x[X::kRows];
    const auto each_row = [](auto visit) {
      BATCHLA_UNROLL
      for (int r = First / S.lanes; r < X::kRows; ++r) visit(r);
    };
    each_row([&](int r) {
      x[r] = is_below<End>(column, r, k) ? tiles_.matrix(column.row(r), k) : T(0);
    });
    const auto each = [&](auto visit) { each_row([&](int r) { visit(x[r]); }); };
    const Reflector<T> h(tiles_.matrix(k, k), each, Lanes());
    __syncwarp();
    each_row([&](int r) {
      if (is_below<End>(column, r, k)) tiles_.matrix(column.row(r), k) = h.tail(x[r]);
    });
    if (group_.lane() == 0) tiles_.matrix(k, k) = h.head, tiles_.tau(k) = h.tau;
  }

  // Applies I - scale v v^H to a thread's columns from C on. In those of them that are done, that
  // changes only elements which are never used.
  template <int First, int End, int C, class X>
  BATCHLA_INLINE void reflect(X& x, int k, T scale) const {
    constexpr int kTop = First / X::kSplits;
    T v[X::kRows];
    BATCHLA_UNROLL
    for (int r = kTop; r < X::kRows; ++r) {
      v[r] = is_below<End>(x, r, k) ? tiles_.matrix(x.row(r), k)
                                    : T(r * X::kSplits < End && x.row(r) == k);
    }
    BATCHLA_UNROLL
    for (int c = C; c < X::kCols; ++c) {
      T sum = conjugate(v[kTop]) * x.values[kTop][c];
      BATCHLA_UNROLL
      for (int r = kTop + 1; r < X::kRows; ++r) sum = plus_inner(sum, v[r], x.values[r][c]);
      sum = group_.template sum<X::kSplits>(sum) * scale;
      BATCHLA_UNROLL
      for (int r = kTop; r < X::kRows; ++r) {
        x.values[r][c] = minus_product(x.values[r][c], v[r], sum);
      }
    }
  }

  Group<S> group_;
  gpu::Tiles<T, S> tiles_{group_};
  const int warp_ = S.warps == 1 ? 0 : gpu::uniform(group_.warp());
};

}  // namespace batchla::team
