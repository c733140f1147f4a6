// A = Q R by Householder's reflectors, for a tall matrix with few columns, with one matrix to a
// team.
//
// Each thread holds whole rows in its registers, so a step needs only sums over the team. The
// right-hand sides are further columns. A finished row of R goes to the tile and leaves zeros, so
// that the later steps need not tell it from the rest.
#pragma once

#include "batchla/algorithms/qr/layout.hpp"
#include "batchla/math/reflector.hpp"
#include "batchla/simt/subgroups.cuh"
#include "batchla/simt/tile.cuh"

namespace batchla::team {

template <class T, gpu::Spec S>
class SlenderQr {
  using G = gpu::Group<S>;
  using Real = RealOf<T>;
  static constexpr gpu::SlenderLayout kLayout{S};
  static constexpr int kN = S.cols, kAll = S.cols + S.width;
  static constexpr int kMembers = G::kMembers, kRows = ceil_div(S.rows, kMembers);
  // How many sums can cross the warps at one barrier.
  static constexpr int kMostSums =
      smaller<int>(gpu::kWarp, gpu::kReductionBytes / 2 / sizeof(T)) / S.warps;

 public:
  BATCHLA_INLINE SlenderQr(G group, const Call& call) : group_(group), call_(call) {}

  BATCHLA_INLINE void run() {
    load();
    position_.report(finite_ ? 0 : kNotFinite);
    const Real scale = S.routine == kScaledQr ? binade(largest<0, kN>()).scale : 1;
    if constexpr (S.routine == kScaledQr) each<0, kN>([&](T& x, int, int) { x = x * scale; });
    factor_from<0>();
    if constexpr (S.routine == kQrFactor) {
      store_factors();
    } else {
      if constexpr (S.routine == kShorten) fold_from<kN>();
      group_.sync();
      gpu::Tile<T, S, kN, kN, kTriangular | kUpper, S.rows>(group_, kLayout.matrix)
          .store(call_, kR);
      if constexpr (S.routine == kShorten) {
        gpu::Tile<T, S, kN + 1, S.width, 0, S.rows>(group_, kLayout.rhs).store(call_, kX);
      } else if constexpr (S.routine != kFormR) {
        accumulate_from<kN - 1>();
        store_q(scale);
      }
    }
  }

 private:
  BATCHLA_INLINE int row(int r) const { return r * kMembers + group_.member(); }
  BATCHLA_INLINE bool has_row(int r) const {
    return (r + 1) * kMembers <= S.rows || row(r) < S.rows;
  }
  BATCHLA_INLINE bool owns(int k) const { return group_.member() == k % kMembers; }
  BATCHLA_INLINE T& in_tile(int i, int j) const { return j < kN ? matrix_(i, j) : rhs_(i, j - kN); }

  // Calls `visit(element, r, j)` on some columns. It leaves out the rows that lie above row `Top`
  // in all threads.
  template <int First, int End, int Top = 0, class Visit>
  BATCHLA_INLINE void each(Visit visit) {
    BATCHLA_UNROLL
    for (int r = Top / kMembers; r < kRows; ++r) {
      BATCHLA_UNROLL
      for (int j = First; j < End; ++j) visit(a_[r][j], r, j);
    }
  }

  // One NaN in the corner spreads to every result.
  BATCHLA_INLINE void load() {
    matrix_.fetch(call_, kA);
    if constexpr (S.width > 0) rhs_.fetch(call_, kB);
    group_.finish_copies();
    FiniteProbe<Real> probe;
    each<0, kAll>([&](T& x, int r, int j) {
      x = has_row(r) ? in_tile(row(r), j) : T(0);
      if (j < kN) probe.show(x);
    });
    finite_ = group_.all(probe.all_finite());
    if (!finite_) a_[0][0] = not_a_number<T>();
  }

  // Of any part of these columns' elements. It is right only in its binade, and is 0 only if all
  // are.
  template <int First, int End, int Top = 0>
  BATCHLA_INLINE Real largest() {
    Real own = 0;
    each<First, End, Top>([&](T x, int, int) { own = maximum(own, largest_part(x)); });
    const int bits = leading_bits(own) | !is_zero(own);
    return from_leading_bits<Real>(S.warps == 1 ? G::maximum(bits) : team_.largest(bits));
  }

  template <int J, int Top>
  BATCHLA_INLINE Real squares_at(Real scale) {
    Real squares = 0;
    each<J, J + 1, Top>([&](T x, int, int) { squares = plus_square(squares, x * scale); });
    return team_.total(squares);
  }

  // Gives every thread the element on the diagonal, and leaves a zero there.
  template <int K>
  BATCHLA_INLINE T take_diagonal() {
    T& x = a_[K / kMembers][K];
    const T own = x;
    if (owns(K)) x = T(0);
    if constexpr (S.warps == 1) return G::broadcast(own, K);
    if (owns(K)) matrix_(K, K) = own;
    group_.sync();
    return matrix_(K, K);
  }

  template <int K>
  BATCHLA_INLINE void factor_from() {
    const T first = take_diagonal<K>();
    const Reflector<T> h({first, largest<K, K + 1, K>()},
                         [&](Real scale) { return squares_at<K, K>(scale); });
    each<K, K + 1, K>([&](T& x, int, int) { x = h.tail(x); });
    T(&top)[kAll] = a_[K / kMembers];
    if (owns(K)) top[K] = T(1);
    reflect<K, K + 1, kAll>(conjugate(h.tau));
    if (owns(K)) {
      matrix_(K, K) = finite_ ? T(h.head) : not_a_number<T>();
      tau_(K) = h.tau;
      BATCHLA_UNROLL
      for (int j = K + 1; j < kAll; ++j) in_tile(K, j) = top[j], top[j] = T(0);
    }
    if constexpr (K + 1 < kN) factor_from<K + 1>();
  }

  // Applies I - scale v v^H to some columns, where v is column K.
  template <int K, int First, int End>
  BATCHLA_INLINE void reflect(T scale) {
    if constexpr (First < End) {
      constexpr int kCount = S.warps == 1 ? End - First : smaller(End - First, kMostSums);
      T sums[S.warps == 1 ? kCount : power_of_two_from(kCount)] = {};
      each<First, First + kCount, K>(
          [&](T x, int r, int j) { sums[j - First] = plus_inner(sums[j - First], a_[r][K], x); });
      team_.add_up(sums);
      BATCHLA_UNROLL
      for (int c = 0; c < kCount; ++c) sums[c] = sums[c] * scale;
      each<First, First + kCount, K>(
          [&](T& x, int r, int j) { x = minus_product(x, a_[r][K], sums[j - First]); });
      reflect<K, First + kCount, End>(scale);
    }
  }

  // Turns the reflectors into Q's columns, from the last to the first.
  template <int K>
  BATCHLA_INLINE void accumulate_from() {
    const T tau = tau_(K);
    reflect<K, K + 1, kN>(tau);
    each<K, K + 1, K>(
        [&](T& x, int r, int) { x = minus_product(T(r == K / kMembers && owns(K)), tau, x); });
    if constexpr (K > 0) accumulate_from<K - 1>();
  }

  // Of what is left of each right-hand side, only the length is kept.
  template <int J>
  BATCHLA_INLINE void fold_from() {
    const Binade<Real> size = binade(largest<J, J + 1, kN>());
    const Real length = square_root(squares_at<J, kN>(size.scale)) * size.unit;
    if (owns(kN)) in_tile(kN, J) = T(length);
    if constexpr (J + 1 < kAll) fold_from<J + 1>();
  }

  BATCHLA_INLINE void store_factors() {
    each<0, kN>([&](T x, int r, int j) {
      if (has_row(r) && (r * kMembers >= kN || row(r) > j)) matrix_(row(r), j) = x;
    });
    group_.sync();
    matrix_.store(call_, kX);
    tau_.store(call_, kTau);
  }

  BATCHLA_INLINE void store_q(Real scale) {
    group_.sync();
    each<0, kN>([&](T x, int r, int j) {
      if (has_row(r)) matrix_(row(r), j) = S.routine == kScaledQr ? x * scale : x;
    });
    group_.sync();
    matrix_.store(call_, kX);
  }

  const G group_;
  const Call& call_;
  const gpu::Position<S> position_{group_, call_};
  gpu::Subgroups<S> team_{group_, kLayout.reduction};
  const gpu::Tile<T, S, S.rows, kN> matrix_{group_, kLayout.matrix};
  const gpu::Tile<T, S, S.rows, larger(S.width, 1)> rhs_{group_, kLayout.rhs};
  const gpu::Tile<T, S, kN, 1> tau_{group_, kLayout.tau};
  T a_[kRows][kAll];
  bool finite_;
};

}  // namespace batchla::team
