// Passes that scale and order a matrix for an iteration, and measure how well the iteration did.
#pragma once

#include "batchla/math/order.hpp"
#include "batchla/passes/pass.hpp"

namespace batchla {

enum ConditioningPass {
  kMeasure = 32,  // kNormBits = the leading bits of kA's largest part, unless it is larger already.
  // kX = kA, near to 1 by the size in kNormBits. With kNeedsFinite, the identity if that is not.
  kScaleDown,
  kMeasureAndScale,  // Both of those, with one thread for a small matrix.
  kScaleUp,    // kValues = kA at the size in kNormBits. Reports that size's failure, or kPrior's.
  kPerturb,    // Readies the scaled kX for cuSOLVER's XsyevBatched.
  kUnperturb,  // Undoes that on kValues, and keeps them from falling.
  kMeasureColumns,  // kValues = the largest part in each of kA's columns.
  kOrderColumns,    // kPivots = the place of each of kValues, once they are in falling order.
  // Where kValues lie far apart, kX = the permutation that takes each column to its place in
  // kPivots.
  kSortIfGraded,
  kScaleRows,  // kX = diag(kValues) kA
  // As kMeasure, for the 1-norm of kA - kB. With kHermitian, kA is given by its lower triangle. An
  // absent kB is zero, or with kUnitDiagonal the identity.
  kMeasureDistance,
  kConditioningPassesEnd
};

template <class T>
struct ConditioningPasses {
  using Real = RealOf<T>;

  MatrixPart<T> p;

  BATCHLA_INLINE void run(int pass) const {
    switch (pass) {
      case kMeasure: return measure();
      case kScaleDown: return scale_down();
      case kMeasureAndScale: return p.template at<int>(kNormBits)() = 0, measure(), scale_down();
      case kScaleUp: return scale_up();
      case kPerturb: return perturb();
      case kUnperturb: return unperturb();
      case kMeasureColumns: return measure_columns();
      case kOrderColumns: return order_columns();
      case kSortIfGraded: return sort_if_graded();
      case kScaleRows: return scale_rows();
      case kMeasureDistance: return measure_distance();
    }
  }

  // As integers, the bits of sizes keep their order, and those of NaN come last.
  BATCHLA_INLINE void raise_size_to(int bits) const {
    int& size = p.template at<int>(kNormBits)();
#ifdef __CUDACC__
    atomicMax(&size, bits);
#else
    size = larger(size, bits);
#endif
  }

  BATCHLA_INLINE void measure() const {
    const auto a = p.entries();
    int bits = 0;
    p.each(kA, [&](int64 i, int64 j) {
      const T x = a(i, j);
      FiniteProbe<Real> probe;
      probe.show(x);
      const Real size = probe.all_finite() ? largest_part(x) : infinity<Real>();
      bits = larger<int>(bits, leading_bits(size));
    });
    raise_size_to(bits);
  }

  BATCHLA_INLINE void scale_down() const {
    const auto a = p.entries();
    const Real scale = binade(p.size()).scale;
    const bool kept = p.size() < infinity<Real>() || !(p.call.flags & kNeedsFinite);
    p.copy([&](int64 i, int64 j) { return kept ? a(i, j) * scale : T(i == j); });
  }

  BATCHLA_INLINE void scale_up() const {
    const int prior = p.call.prior(p.index);
    const int info = p.size() == infinity<Real>() ? kNotFinite : prior ? kNotConverged : 0;
    const auto values = p.reals(kA);
    const Real unit = info ? not_a_number<Real>() : binade(p.size()).unit;
    p.template fill<Real>(kValues, [&](int64 k, int64) { return values(k) * unit; });
    p.call.report(p.index, info);
  }

  // XsyevBatched in CUDA 13.0 does not scale its norms. Where a column's squares are subnormal, it
  // returns wrong values and vectors, and reports nothing. So the matrix is made large, and loses
  // what is far below its rounding errors. The last bits off its diagonal are perturbed too, or in
  // a matrix such as all ones the rounding errors would cancel, again and again, down to that size.
  static constexpr Real kPerturbedSize = sizeof(Real) == 4 ? 0x1p30 : 0x1p300;

  BATCHLA_INLINE void perturb() const {
    constexpr Real kEpsilon = 2 * kRoundoff<T>;
    const auto a = p.at(kX);
    p.copy([&](unsigned i, unsigned j) {
      const Real change = i == j ? 0 : (int(scrambled(i, j) >> 16) % 3 - 1) * kEpsilon;
      const T x = largest_part(a(i, j)) < kEpsilon * kEpsilon ? T(0) : a(i, j) * kPerturbedSize;
      return x + x * change;
    });
  }

  // Its close values can be out of order by a rounding error.
  BATCHLA_INLINE void unperturb() const {
    const auto w = p.reals(kValues);
    Real highest = w(0);
    for (int k = 0; k < p.value_count(); ++k) {
      highest = larger(w(k), highest);
      w(k) = highest * (1 / kPerturbedSize);
    }
  }

  template <class Visit>
  BATCHLA_INLINE void each_column(int count, Visit visit) const {
    for (int64 j = p.cols.first; j < count; j += p.cols.step) visit(j);
  }

  BATCHLA_INLINE void measure_columns() const {
    const auto a = p.at(kA);
    each_column(p.value_count(), [&](int j) {
      Real largest = 0;
      for (int i = 0; i < p.call.operands[kA].rows; ++i) {
        largest = maximum(largest, largest_part(a(i, j)));
      }
      p.reals(kValues)(j) = largest;
    });
  }

  BATCHLA_INLINE void order_columns() const {
    const auto places = p.template at<int>(kPivots);
    each_column(p.value_count(),
                [&](int j) { places(j) = place_among(p.value_count(), j, p.reals(kValues)); });
  }

  BATCHLA_INLINE void sort_if_graded() const {
    constexpr Real kWidestRange = 1024;
    const auto sizes = p.reals(kValues);
    const auto places = p.template at<int>(kPivots);
    Real least = sizes(0), most = least;
    for (int j = 1; j < p.value_count(); ++j)
      least = smaller(least, sizes(j)), most = larger(most, sizes(j));
    if (least * kWidestRange < most)
      p.fill(kX, [&](int64 i, int64 j) { return T(places(i) == j); });
  }

  BATCHLA_INLINE void scale_rows() const {
    const auto a = p.at(kA);
    const auto values = p.reals(kValues);
    p.copy([&](int64 i, int64 j) { return a(i, j) * values(i); });
  }

  BATCHLA_INLINE void measure_distance() const {
    const auto a = p.at(kA), b = p.at(kB);
    const bool from_identity = p.call.flags & kUnitDiagonal, mirrored = p.call.flags & kHermitian;
    each_column(p.call.operands[kA].cols, [&](int j) {
      Real sum = 0;
      for (int i = 0; i < p.call.operands[kA].rows; ++i) {
        const T x = mirrored && i < j ? conjugate(a(j, i)) : a(i, j);
        sum += modulus(x - (p.call.has(kB) ? b(i, j) : T(from_identity && i == j)));
      }
      raise_size_to(leading_bits(sum == sum ? sum : infinity<Real>()));
    });
  }
};

}  // namespace batchla
