// Passes for the functions of Hermitian matrices and their derivatives, and for a second matrix of
// an eigenproblem.
#pragma once

#include "batchla/math/differences.hpp"
#include "batchla/passes/pass.hpp"

namespace batchla {

enum FunctionPass {
  kMirror = 96,    // kX = the kHermitian, or else symmetric, matrix of kA's lower triangle.
  kHermitianPart,  // kX = (kA + kA^H) / 2
  // Checks the rising kValues, whose info is kPrior, and reports. kX = their function, or for a
  // derivative what their slopes share. A failure makes the values and the function NaN.
  kApplyFunction,
  // kX = a derivative in the eigenvectors' basis, from kValues, that kX as kPrepared, and the
  // directions in that basis, which are kB, and for higher orders kC and kD.
  kWeighDirection,
  kWeighTwoDirections,
  kWeighThreeDirections,
  kReportPencil,  // Reports the failure of the second matrix's factor, in kB, or else kPrior.
  kFunctionPassesEnd
};

template <class T>
struct FunctionPasses {
  using Real = RealOf<T>;

  MatrixPart<T> p;

  BATCHLA_INLINE void run(int pass) const {
    switch (pass) {
      case kMirror: return mirror();
      case kHermitianPart: return p.copy(hermitian_part(kA));
      case kApplyFunction: return apply_function();
      case kWeighDirection: return weigh_direction();
      case kWeighTwoDirections: return weigh_directions<2>();
      case kWeighThreeDirections: return weigh_directions<3>();
      case kReportPencil:
        return p.call.report(
            p.index, pencil_info(p.template at<int>(kB)(), p.steps(), p.call.prior(p.index)));
    }
  }

  BATCHLA_INLINE RealFunction<Real> function() const {
    return {p.call.flags, p.call.cutoff, p.call.parameter};
  }

  BATCHLA_INLINE auto hermitian_part(int slot) const {
    return [a = p.at(slot)](int64 i, int64 j) { return hermitian_mean(a(i, j), a(j, i)); };
  }

  BATCHLA_INLINE void mirror() const {
    const auto a = p.entries();
    const bool conjugates = p.call.flags & kHermitian;
    p.copy([&](int64 i, int64 j) {
      return conjugate_if(conjugates && i < j, a(larger(i, j), smaller(i, j)));
    });
  }

  BATCHLA_INLINE void apply_function() const {
    const auto f = function();
    const auto w = p.reals(kValues);
    const int n = p.value_count();
    const Real largest = larger(-w(0), w(n - 1));
    int info = p.call.prior(p.index);
    for (int k = 0; k < n && info == 0 && p.call.routine != kSkewSolve; ++k) {
      if (!f.admits(w(k), largest, n)) info = outside_domain(n);
    }
    for (int k = 0; k < n && info; ++k) w(k) = not_a_number<Real>();
    p.template fill<Real>(kX, [&](int64 k, int64) {
      if (p.call.routine != kHermitianFunction) return f.point(w(k)).shared;
      return info ? w(k) : f(w(k));
    });
    p.call.report(p.index, info);
  }

  BATCHLA_INLINE void weigh_direction() const {
    const auto f = function();
    const auto w = p.reals(kValues), prepared = p.reals(kPrepared);
    const auto e = p.at(kB);
    const bool is_skew = p.call.routine == kSkewSolve;
    p.fill(kX, [&](int i, int j) {
      return weighed(f, is_skew, p.value_count(), w, prepared, e, i, j);
    });
  }

  // Sums over every path from i to j that takes each direction once.
  template <int Order>
  BATCHLA_INLINE void weigh_directions() const {
    const DividedDifferences differences({p.call.flags, Real(p.call.cutoff), p.call.parameter});
    const auto w = p.reals(kValues);
    const int n = p.value_count();
    const auto e = hermitian_part(kB), f = hermitian_part(kC),
               g = hermitian_part(Order > 2 ? kD : kC);
    const auto either_order = [](const auto& x, const auto& y, int i, int l, int j) {
      return x(i, l) * y(l, j) + y(i, l) * x(l, j);
    };
    p.fill(kX, [&](int64 i, int64 j) {
      if (w(0) != w(0)) return not_a_number<T>();
      T sum = T(0);
      BATCHLA_KEEP_ROLLED
      for (int64 path = 0; path < (Order > 2 ? int64(n) * n : n); ++path) {
        const int l = path % n, m = path / n;
        double points[] = {w(i), w(j), w(l), w(m)};
        const T term = Order == 2 ? either_order(e, f, i, l, j)
                                  : e(i, m) * either_order(f, g, m, l, j) +
                                        f(i, m) * either_order(e, g, m, l, j) +
                                        g(i, m) * either_order(e, f, m, l, j);
        sum = sum + term * Real(differences.of<Order>(points));
      }
      return sum;
    });
  }
};

}  // namespace batchla
