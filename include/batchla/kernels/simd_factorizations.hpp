// The way from operands to results for LU, Cholesky and QR, with a matrix in each lane of a vector.
#pragma once

#include "batchla/algorithms/condition/lane.hpp"
#include "batchla/cpu/gathered.hpp"
#include "batchla/cpu/twin.hpp"
#include "batchla/math/determinant.hpp"
#include "batchla/math/triangle.hpp"

namespace batchla::cpu {

template <class T, template <class, class, class> class Algorithm, class Rows, class Cols>
class FactorAndSolve {
  using Vector = InLanes<T, Rows>;
  using Real = RealOf<Vector>;
  using Index = IndexOf<Vector>;
  using Factors = Algorithm<Vector, Rows, Cols>;
  static constexpr bool kLu = Factors::kFamily == kLuFamily, kQr = Factors::kFamily == kQrFamily;

 public:
  BATCHLA_INLINE FactorAndSolve(const Call& call, int64 first, Rows m, Cols n)
      : call_(call), operands_{call, first}, factors_(m, n) {}

  BATCHLA_INLINE void run() {
    operands_.values(kA).load_all(factors_.a);
    if constexpr (!kLu && !kQr) {
      factors_.a.each([flags = call_.flags](Vector& x, int i, int j) {
        x = entry_of<Vector>(flags, i, j, [&] { return x; });
      });
    }
    const bool estimates = kLu && row_of(call_.routine)->family == kConditionFamily;
    const Real size = estimates ? lane::size_for_estimate(factors_.a) : Real(0);
    Index info = call_.flags & kFactored ? adopt() : factors_.factor(call_.flags);
    if constexpr (kLu) {
      if (estimates) info = judge(size, info);
    }
    operands_.report(info);
    if constexpr (kLu) {
      if (call_.routine == kRcond) return;
      if (call_.routine == kDet || call_.routine == kSlogdet) return store_determinants(info);
    }
    good_ = survives_zero_pivot(call_.routine, call_.flags) ? info > Index(-1) : is_zero(info);
    if (task_ == kFactor) return store_factors();
    solve();
    if (kQr && call_.has(kR)) {
      factors_.a.each([](Vector& x, int i, int j) { x = i <= j ? x : Vector(0); });
      store(kR, factors_.a);
    }
  }

 private:
  BATCHLA_INLINE int pivot_count() const {
    return !has_pivots(Factors::kFamily, call_.flags) ? 0
           : kQr                                      ? factors_.a.cols
                                                      : factors_.steps();
  }

  BATCHLA_INLINE Index adopt() {
    Index prior = 0;
    if constexpr (kLu || kQr)
      operands_.values(kPivots).load_indices(factors_.pivots, pivot_count());
    if (call_.has(kPrior)) operands_.values(kPrior).load_indices(&prior, 1);
    if constexpr (kQr) {
      const auto tau = operands_.values(kTau);
      for (int k = 0; k < factors_.steps(); ++k) factors_.tau[k] = tau.template load<Vector>(k);
      return factors_.adopt(call_.routine, call_.flags, prior);
    } else {
      return factors_.adopt(call_.has(kPrior), prior);
    }
  }

  BATCHLA_INLINE Index judge(Real size, Index info) const {
    const Real rcond = lane::estimate_rcond(factors_, size, info);
    if (call_.routine == kRcond) operands_.reals(kX).store(rcond);
    return judged(info, rcond, call_.cutoff, factors_.a.rows);
  }

  BATCHLA_INLINE Vector or_nan(Vector x) const { return select(good_, x, not_a_number<Vector>()); }

  template <class Matrix>
  BATCHLA_INLINE void store(int slot, Matrix& a, int first_col = 0) const {
    if (any(!good_)) a.each([&](Vector& x, int, int) { x = or_nan(x); });
    operands_.values(slot).store_rows(a, call_.operands[slot].rows, first_col);
  }

  BATCHLA_INLINE void store_factors() {
    store(kX, factors_.a);
    if constexpr (kLu || kQr) {
      operands_.values(kPivots).store_indices(factors_.pivots, pivot_count());
    }
    if constexpr (kQr) {
      const auto tau = operands_.values(kTau);
      for (int k = 0; k < factors_.steps(); ++k) tau.store(or_nan(factors_.tau[k]), k);
    }
  }

  BATCHLA_INLINE void store_determinants(Index info) const {
    const auto det = factors_.determinant();
    for (int lane = 0; lane < operands_.live(); ++lane) {
      const Determinant<T> one{get_lane(det.significand, lane), int(get_lane(det.exponent, lane))};
      store_determinant(call_, call_.routine, operands_.first + lane, one, get_lane(info, lane));
    }
  }

  // An inverse exchanges the rows' numbers, and not each column of the identity.
  BATCHLA_INLINE bool exchanges_once() const {
    return kLu && !reads_b(task_) && !(call_.flags & kTranspose);
  }

  BATCHLA_INLINE void number_rows() {
    origins_.each([](Index& x, int i, int) { x = Index(i); });
    if constexpr (kLu) {
      for (int k = 0; k < factors_.steps() && exchanges_once(); ++k) {
        swap_rows(origins_, k, factors_.pivots[k], call_.flags & kFactored ? 0 : k);
      }
    }
  }

  BATCHLA_INLINE Vector identity(int i, int j) const {
    return Vector(select(origins_(i) == Index(j), Index(1), Index(0)));
  }

  template <int Count, class Block>
  BATCHLA_INLINE void solve_columns(Block& block, int first) const {
    lane::Matrix<Vector, Rows, lane::Fixed<Count>> x(factors_.a.rows);
    if (kQr || reads_b(task_)) {
      x.each([&](Vector& y, int i, int j) { y = block(i, first + j); });
    } else {
      x.each([&](Vector& y, int i, int j) { y = identity(i, first + j); });
    }
    if constexpr (kQr) {
      factors_.transform(x, first, call_.routine, call_.flags);
    } else if constexpr (kLu) {
      factors_.solve(x, call_.flags, exchanges_once());
    } else {
      factors_.solve(x, call_.flags);
    }
    x.each([&](Vector y, int i, int j) { block(i, first + j) = y; });
  }

  // The right-hand sides move in blocks, whose rows are neighbours in memory.
  BATCHLA_INLINE void solve() {
    if constexpr (kQr) {
      if (call_.routine == kFormQ) {
        const Rows m = factors_.a.rows;
        lane::Matrix<Vector, Rows, Rows> q(m, m.cut_to(call_.operands[kX].cols));
        factors_.form_q(q);
        return store(kX, q);
      }
    } else if (!reads_b(task_)) {
      number_rows();
    }
    // One column's sums wait on each other.
    constexpr int kWidest = Rows::kMax, kAtOnce = smaller(kWidest, 4);
    const int cols = call_.operands[kX].cols;
    for (int64 first = 0; first < cols; first += kWidest) {
      const lane::AtMost<kWidest> width{int(smaller<int64>(kWidest, cols - first))};
      lane::Matrix<Vector, Rows, lane::AtMost<kWidest>> block(factors_.a.rows, width);
      if (reads_b(task_)) operands_.values(kB).load_all(block, first);
      int j = 0;
      if constexpr (!kQr) {
        for (; j + kAtOnce <= width; j += kAtOnce) solve_columns<kAtOnce>(block, j);
      }
#pragma GCC unroll 1
      for (; j < width.value; ++j) solve_columns<1>(block, j);
      store(kX, block, first);
    }
  }

  const Call& call_;
  const int task_ = row_of(call_.routine)->task;
  const LaneOperands<Index> operands_;
  Factors factors_;
  lane::Matrix<Index, Rows> origins_{factors_.a.rows};
  MaskOf<Vector> good_;
};

}  // namespace batchla::cpu
