// Runs the lane algorithms on host memory, with one matrix in each lane of a CPU vector.
#pragma once

#include "../lane/cholesky.hpp"
#include "../lane/eigh.hpp"
#include "../lane/least_squares.hpp"
#include "../lane/lu.hpp"
#include "../lane/qr.hpp"
#include "../lane/svd.hpp"
#include "../triangle.hpp"
#include "dtypes.hpp"
#include "gathered.hpp"

namespace batchla::cpu {

constexpr int kLargestSimd = 32;

template <class T, template <class, class, class> class Algorithm, class Rows, class Cols>
__attribute__((flatten)) void run_vector(const Call& call, int64 first, Rows m, Cols n) {
  using Vector = Packed<T>;
  using Index = IndexOf<Vector>;
  using Values = Gathered<T, Index::kLanes>;
  using Indices = Gathered<int, Index::kLanes>;

  Algorithm<Vector, Rows, Cols> factors(m, n);
  constexpr int kFamily = decltype(factors)::kFamily;
  constexpr bool kLu = is_lu(kFamily), kQr = kFamily == kHouseholder;
  const int pivot_count = !has_pivots(call.flags) ? 0 : kQr ? n : factors.steps();
  const Values a(call, kA, first);
  factors.a.each([&](Vector& x, int i, int j) {
    x = entry_of<Vector>(reads_triangle(kFamily) ? call.flags : 0, i, j,
                         [&] { return a.template load<Vector>(i, j); });
  });
  Index info = 0;
  if (call.flags & kFactored) {
    if constexpr (kLu || kQr) Indices(call, kPivots, first).load_all(factors.pivots, pivot_count);
    if (call.has(kPrior)) info = Indices(call, kPrior, first).template load<Index>();
    if constexpr (kQr) {
      Values(call, kTau, first).load_all(factors.tau, factors.steps());
      info = factors.adopt(call.routine, call.flags, info);
    } else {
      info = factors.adopt(call.has(kPrior), info);
    }
  } else {
    info = factors.factor(call.flags);
  }

  const LaneOperands<T> operands{call, first};
  operands.report(info);
  if constexpr (kLu) {
    if (call.routine == kDet || call.routine == kSlogdet) {
      const auto det = factors.determinant();
      for (int lane = 0; lane < operands.live(); ++lane) {
        const Determinant<T> one{get_lane(det.significand, lane),
                                 int(get_lane(det.exponent, lane))};
        store_determinant(call, call.routine, first + lane, one, get_lane(info, lane));
      }
      return;
    }
  }

  const auto good =
      survives_zero_pivot(call.routine, call.flags) ? info > Index(-1) : is_zero(info);
  const auto or_nan = [&](Vector x) { return select(good, x, not_a_number<Vector>()); };
  const Values result(call, kX, first);
  if (call.routine == kFactor) {
    factors.a.each([&](Vector x, int i, int j) { result.store(or_nan(x), i, j); });
    if constexpr (kLu || kQr) {
      const Indices pivots(call, kPivots, first);
      for (int k = 0; k < pivot_count; ++k) pivots.store(factors.pivots[k], k);
    }
    if constexpr (kQr) {
      const Values tau(call, kTau, first);
      for (int k = 0; k < factors.steps(); ++k) tau.store(or_nan(factors.tau[k]), k);
    }
    return;
  }
  if (kQr && call.has(kY)) {
    const Values r(call, kY, first);
    factors.a.each([&](Vector x, int i, int j) {
      if (i < call.operands[kY].rows) r.store(or_nan(i <= j ? x : Vector(0)), i, j);
    });
  }

  const Values b(call, kB, first);
  lane::Matrix<Vector, Rows> column(m);
  for (int j = 0; j < call.operands[kX].cols; ++j) {
    if (!reads_b(call.routine)) {
      column.each([&](Vector& x, int i, int) { x = Vector(Index(i == j)); });
    } else {
      column.each([&](Vector& x, int i, int) { x = b.template load<Vector>(i, j); });
    }
    if constexpr (kQr) {
      factors.transform(column, j, call.routine, call.flags);
    } else {
      factors.solve(column, call.flags);
    }
    column.each([&](Vector x, int i, int) {
      if (!kQr || i < call.operands[kX].rows) result.store(or_nan(x), i, j);
    });
  }
}

template <class T, class Rows, class Cols>
__attribute__((flatten)) void iterate_vector(const Call& call, int64 first, Rows m, Cols n) {
  const LaneOperands<T> operands{call, first};
  if (call.routine == kEigh) return lane::eigh<Packed<T>>(operands, call.flags, n);
  if (call.routine == kSvd) return lane::svd<Packed<T>>(operands, call.flags, m, n);
  const lane::AtMost<kLargestSimd> sides{call.operands[kB].cols};
  lane::LeastSquares<Packed<T>, Cols, lane::AtMost<kLargestSimd>>(n, sides).run(operands, call,
                                                                                call.flags);
}

// Only the smallest squares get their own code, which bounds the build's time and size.
inline void run_simd(const Call& call) {
  with_dtype(call.dtype, [&](auto value) {
    using T = decltype(value);
    const auto run = [&](auto m, auto n) {
      for (int64 first = 0; first < call.count; first += Pack<RealOf<T>>::kLanes) {
        if (is_spectral(call.flags)) {
          iterate_vector<T>(call, first, m, n);
        } else if (reads_triangle(call.flags)) {
          run_vector<T, lane::Cholesky>(call, first, m, n);
        } else if (call.flags & kHouseholder) {
          run_vector<T, lane::Qr>(call, first, m, n);
        } else {
          run_vector<T, lane::Lu>(call, first, m, n);
        }
      }
    };
    const int m = call.operands[kA].rows, n = call.operands[kA].cols;
    if (m == 2 && n == 2) return run(lane::Fixed<2>(), lane::Fixed<2>());
    if (m == 3 && n == 3) return run(lane::Fixed<3>(), lane::Fixed<3>());
    if (m == 4 && n == 4) return run(lane::Fixed<4>(), lane::Fixed<4>());
    run(lane::AtMost<kLargestSimd>{m}, lane::AtMost<kLargestSimd>{n});
  });
}

}  // namespace batchla::cpu
