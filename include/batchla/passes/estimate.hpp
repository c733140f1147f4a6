// The steps of a condition estimate between its solves. See math/estimate.hpp.
#pragma once

#include "batchla/math/estimate.hpp"
#include "batchla/math/reflector.hpp"
#include "batchla/passes/pass.hpp"

namespace batchla {

// All but the first have one thread for a matrix. Its probes are kB, and its `Estimator` is kWork.
enum EstimatePass {
  kSumColumns = 128,  // kValues = the weighed sums of kA's columns.
  kStartProbes,       // From those.
  kTakeSigns,
  kTakePeaks,
  kJudge,  // kX = the estimate, if that is given. Reports kPrior, or else one below the cutoff.
  kEstimatePassesEnd
};

constexpr int kEstimatorReals = 5;

template <class T>
struct EstimatePasses {
  using Real = RealOf<T>;
  static_assert(sizeof(Estimator<T>) == kEstimatorReals * sizeof(Real));

  MatrixPart<T> p;

  struct Probes : Alone {
    Strided<T> x;
    int n;

    template <class Visit>
    BATCHLA_INLINE void each(Visit visit) const {
      constexpr int kRows = 16;  // Their loads are in flight together.
      BATCHLA_KEEP_ROLLED
      for (int first = 0; first < n; first += kRows) {
        T held[kRows * kProbes];
        const auto each_held = [&](auto use) {
          BATCHLA_UNROLL
          for (int e = 0; e < kRows * kProbes; ++e) {
            if (first + e / kProbes < n) use(held[e], first + e / kProbes, e % kProbes);
          }
        };
        each_held([&](T& y, int i, int c) { y = x(i, c); });
        each_held(visit);
        each_held([&](T y, int i, int c) { x(i, c) = y; });
      }
    }
  };

  BATCHLA_INLINE void run(int pass) const {
    if (pass == kSumColumns) return sum_columns();
    const Probes probes{{}, p.at(kB), p.call.operands[kB].rows};
    Estimator<T>& saved = p.template at<Estimator<T>>(kWork)();
    if (pass == kStartProbes) {
      Real size = 0;
      for (int j = 0; j < probes.n; ++j) size = maximum(size, p.reals(kValues)(j));
      saved = Estimator<T>(probes, size);
      return;
    }
    Estimator<T> estimator = saved;
    pass == kTakePeaks ? estimator.take_peaks(probes) : estimator.record(probes);
    if (pass == kTakeSigns) estimator.take_signs(probes);
    saved = estimator;
    if (pass != kJudge) return;
    const int info = p.call.prior(p.index);
    const Real rcond = estimator.rcond(probes.n, info);
    if (p.call.has(kX)) p.reals(kX)() = rcond;
    p.call.report(p.index, judged(info, rcond, p.call.cutoff, probes.n));
  }

  BATCHLA_INLINE void sum_columns() const {
    const auto a = p.at(kA);
    const auto sums = p.reals(kValues);
    const int n = p.value_count();
    const Real weight = column_weight<Real>(n);
    for (int64 j = p.cols.first; j < n; j += p.cols.step) {
      Real sum = 0;
#ifdef __CUDACC__
#pragma unroll 16
#endif
      for (int i = 0; i < n; ++i) sum += modulus(a(i, j) * weight);
      sums(j) = sum;
    }
  }
};

}  // namespace batchla
