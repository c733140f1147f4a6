// Passes that come before and after an SVD or an eigendecomposition.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/passes/pass.hpp"

namespace batchla {

enum SpectralPass {
  kMeasure = 32,  // kNormBits = the leading bits of kA's largest part, unless it is larger already.
  kScaleDown,    // kX = kA, near to 1 by the size in kNormBits; the identity if that is not finite.
  kScaleUp,      // kValues = kA at the size in kNormBits. Reports that size's failure, or kPrior's.
  kPerturb,      // Readies the scaled kX for cuSOLVER's XsyevBatched.
  kUnperturb,    // Undoes that on kValues, and keeps them from falling.
  kMultiply,     // kX = kA kB, with either of them conjugated if its layout flags say so.
  kApplySigns,   // kX = kA, with each row times the sign of kB's diagonal element.
  kSortBySize,   // The SVD in kValues, kX and kVh, from eigenvalues in kB and vectors in kA.
  kCountValues,  // kRank = how many of kValues are above the cutoff, or -1 if kPrior is a failure.
  kDivideRows,   // Divides kX's rows by kValues above the cutoff, and clears the others.
  kSumResiduals,  // kResiduals = the squared length of each column of kB - kA kX, up to the cutoff.
  kValueRatio,    // kX = the condition number from kValues.
  kNormProduct    // kX = kSumCond from kA and its inverse in kB, whose info is kPrior.
};

// The rows of a product that a thread makes at once.
constexpr int kProductRows = 4;

template <class T>
struct SpectralPasses {
  using Real = RealOf<T>;

  MatrixPart<T> p;

  BATCHLA_INLINE void run(int pass) const {
    switch (pass) {
      case kMeasure: return measure();
      case kScaleDown: return scale_down();
      case kScaleUp: return scale_up();
      case kPerturb: return perturb();
      case kUnperturb: return unperturb();
      case kMultiply: return multiply();
      case kApplySigns: return apply_signs();
      case kSortBySize: return sort_by_size();
      case kCountValues: return p.call.set_rank(p.index, p.call.prior(p.index) ? -1 : rank());
      case kDivideRows: return divide_rows();
      case kSumResiduals: return residuals();
      case kValueRatio: return value_ratio();
      case kNormProduct: return norm_product();
    }
  }

  BATCHLA_INLINE Strided<Real> reals(int slot) const { return p.template at<Real>(slot); }
  BATCHLA_INLINE int value_count() const { return p.call.operands[kValues].rows; }
  static BATCHLA_INLINE Real infinity() { return from_leading_bits<float>(0x7f800000); }

  // As integers, the bits of sizes keep their order, and those of NaN come last.
  BATCHLA_INLINE void measure() const {
    const auto a = p.entries();
    int bits = 0;
    p.each(kA, [&](int64 i, int64 j) {
      const T x = a(i, j);
      FiniteProbe<Real> probe;
      probe.show(x);
      bits = larger<int>(bits, leading_bits(probe.all_finite() ? largest_part(x) : infinity()));
    });
    int& size = p.template at<int>(kNormBits)();
#ifdef __CUDACC__
    atomicMax(&size, bits);
#else
    size = bits;
#endif
  }

  BATCHLA_INLINE Real size() const {
    return from_leading_bits<Real>(p.template at<int>(kNormBits)());
  }

  BATCHLA_INLINE void scale_down() const {
    const auto a = p.entries();
    const Real scale = binade(size()).scale;
    const bool finite = size() < infinity();
    p.copy([&](int64 i, int64 j) { return finite ? a(i, j) * scale : T(i == j); });
  }

  BATCHLA_INLINE void scale_up() const {
    const int info = size() == infinity() ? kNotFinite : p.call.prior(p.index) ? kNotConverged : 0;
    const auto values = reals(kA);
    const Real unit = info ? not_a_number<Real>() : binade(size()).unit;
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
      unsigned bits = (i * 0x9e3779b1) ^ (j * 0x85ebca6b);
      bits = (bits ^ bits >> 15) * 0x2c1b3c6d;
      const Real change = i == j ? 0 : (int(bits >> 16) % 3 - 1) * kEpsilon;
      const T x = largest_part(a(i, j)) < kEpsilon * kEpsilon ? T(0) : a(i, j) * kPerturbedSize;
      return x + x * change;
    });
  }

  // Its close values can be out of order by a rounding error.
  BATCHLA_INLINE void unperturb() const {
    const auto w = reals(kValues);
    Real highest = w(0);
    for (int k = 0; k < value_count(); ++k) {
      highest = larger(w(k), highest);
      w(k) = highest * (1 / kPerturbedSize);
    }
  }

  BATCHLA_INLINE void multiply() const {
    const Operand* const operands = p.call.operands;
    const auto a = p.at(kA), b = p.at(kB), x = p.at(kX);
    const int m = operands[kX].rows, n = operands[kX].cols, depth = operands[kA].cols;
    // Of conj(a) b, the conjugate is made, so that only b ever needs a change in the loop.
    const bool flip_x = operands[kA].layout_flags,
               flip_b = flip_x != bool(operands[kB].layout_flags);
    for (int64 top = p.rows.first * kProductRows; top < m; top += p.rows.step * kProductRows) {
      for (int64 j = p.cols.first; j < n; j += p.cols.step) {
        T sums[kProductRows];
        BATCHLA_UNROLL
        for (T& sum : sums) sum = T(0);
        for (int l = 0; l < depth; ++l) {
          const T y = flip_b ? -conjugate(b(l, j)) : -b(l, j);
          BATCHLA_UNROLL
          for (int r = 0; r < kProductRows; ++r) {
            sums[r] = minus_product(sums[r], a(smaller<int64>(top + r, m - 1), l), y);
          }
        }
        BATCHLA_UNROLL
        for (int r = 0; r < kProductRows; ++r) {
          if (top + r < m) x(top + r, j) = flip_x ? conjugate(sums[r]) : sums[r];
        }
      }
    }
  }

  BATCHLA_INLINE void apply_signs() const {
    const auto a = p.at(kA), r = p.at(kB);
    p.copy([&](int64 i, int64 j) { return a(i, j) * sign_of(real_part(r(i, i))); });
  }

  BATCHLA_INLINE void sort_by_size() const {
    const auto w = reals(kB), s = reals(kValues);
    const auto v = p.at(kA), u = p.at(kX), vh = p.at(kVh);
    const int n = value_count(), rows = p.call.flags & kVectors ? n : 0;
    for (int64 j = p.cols.first; j < n; j += p.cols.step) {
      const Real size = magnitude(w(j));
      int place = 0;  // A failure's NaNs keep their order.
      for (int k = 0; k < n; ++k)
        place += k < j ? !(magnitude(w(k)) < size) : magnitude(w(k)) > size;
      if (p.rows.first == 0) s(place) = size;
      for (int64 i = p.rows.first; i < rows; i += p.rows.step) {
        u(i, place) = v(i, j);
        vh(place, i) = conjugate(v(i, j)) * sign_of(w(j));
      }
    }
  }

  BATCHLA_INLINE Real threshold() const {
    const Real cutoff = p.call.has(kCutoff) ? reals(kCutoff)() : Real(p.call.cutoff);
    return p.call.flags & kAbsolute || value_count() == 0 ? cutoff : cutoff * reals(kValues)();
  }

  BATCHLA_INLINE int rank() const {
    const auto s = reals(kValues);
    const Real least = threshold();
    int count = 0;
    for (int k = 0; k < value_count(); ++k) count += s(k) > least;
    return count;
  }

  BATCHLA_INLINE void divide_rows() const {
    const auto s = reals(kValues);
    const auto x = p.at(kX);
    const Real least = threshold();
    p.fill(kX, [&](int64 i, int64 j) { return s(i) > least ? quotient(x(i, j), s(i)) : T(0); });
  }

  BATCHLA_INLINE void residuals() const {
    const auto u = p.at(kA), b = p.at(kB), c = p.at(kX);
    const auto y = reals(kResiduals);
    const int count = rank();
    for (int64 j = p.cols.first; j < p.call.operands[kB].cols; j += p.cols.step) {
      Real sum = p.call.prior(p.index) ? not_a_number<Real>() : 0;
      for (int i = 0; i < p.call.operands[kB].rows; ++i) {
        T rest = b(i, j);
        for (int l = 0; l < count; ++l) rest = minus_product(rest, u(i, l), c(l, j));
        sum = plus_square(sum, rest);
      }
      y(j) = sum;
    }
  }

  // As in NumPy, 0 / 0 and the like give infinity.
  BATCHLA_INLINE void store_condition(Real value, bool failed) const {
    reals(kX)() = failed ? not_a_number<Real>() : value == value ? value : infinity();
  }

  BATCHLA_INLINE void value_ratio() const {
    const auto s = reals(kValues);
    const Real first = s(0), last = s(value_count() - 1);
    Real ratio = p.call.flags & kSmallest ? last / first : first / last;
    if (p.call.routine != kCond) {
      const bool squares = p.call.routine == kFrobeniusCond;
      Real of_matrix = 0, of_inverse = 0;
      for (int k = 0; k < value_count(); ++k) {
        const Real x = s(k) / first, y = last / s(k);
        of_matrix += squares ? x * x : x;
        of_inverse += squares ? y * y : y;
      }
      ratio *= squares ? sqrt(of_matrix * of_inverse) : of_matrix * of_inverse;
    }
    store_condition(ratio, p.call.prior(p.index));
  }

  BATCHLA_INLINE Real column_norm(int slot) const {
    const auto a = p.at(slot);
    const bool smallest = p.call.flags & kSmallest;
    Real norm = smallest ? infinity() : 0;
    for (int j = 0; j < p.steps(); ++j) {
      Real sum = 0;
      for (int i = 0; i < p.steps(); ++i) sum += modulus(a(i, j));
      if (sum != sum || (smallest ? sum < norm : sum > norm)) norm = sum;
    }
    return norm;
  }

  static BATCHLA_INLINE Real modulus(Real x) { return magnitude(x); }
  static BATCHLA_INLINE Real modulus(Complex<Real> x) { return hypot(x.re, x.im); }

  BATCHLA_INLINE void norm_product() const {
    const int info = smaller(p.call.prior(p.index), 0);
    store_condition(column_norm(kA) * column_norm(kB), info);
    p.call.report(p.index, info);
  }
};

}  // namespace batchla
