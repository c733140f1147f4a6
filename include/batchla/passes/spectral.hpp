// Passes that make results from an SVD or an eigendecomposition. Those that apply a cutoff take the
// values of a matrix that kScaleDown has scaled, and its size in kNormBits.
#pragma once

#include "batchla/math/condition.hpp"
#include "batchla/math/divisor.hpp"
#include "batchla/math/reflector.hpp"
#include "batchla/math/sum.hpp"
#include "batchla/passes/pass.hpp"

namespace batchla {

enum SpectralPass {
  kMultiply = 64,   // kX = kA kB, with either of them conjugated if its layout flags say so.
  kMultiplyInRuns,  // The same, for so many columns of kA that one sum of all would be inaccurate.
  kApplySigns,      // kX = kA, with each row times the sign of kB's diagonal element.
  kSortBySize,      // The SVD in kValues, kX and kVh, from eigenvalues in kB and vectors in kA.
  kCountValues,   // kRank = how many of kValues are above the cutoff, or -1 if kPrior is a failure.
  kDivideRows,    // kX = kA's rows over kValues above the cutoff, and zero for the others.
  kSumResiduals,  // kResiduals = the squared length of each column of kB - kA kX, up to the cutoff.
  kValueRatio,    // kX = the condition number from kValues.
  kNormProduct,   // kX = kSumCond from kA and its inverse in kB, whose info is kPrior.
  // kX = kA's first rows, but its last row has the lengths of all the rest. kR's last row = 0.
  kFoldRows,
  kSpectralPassesEnd
};

// The rows of a product that a thread makes at once.
constexpr int kProductRows = 4;

template <class T>
struct SpectralPasses {
  using Real = RealOf<T>;

  MatrixPart<T> p;

  BATCHLA_INLINE void run(int pass) const {
    switch (pass) {
      case kMultiply: return multiply<false>();
      case kMultiplyInRuns: return multiply<true>();
      case kApplySigns: return apply_signs();
      case kSortBySize: return sort_by_size();
      case kCountValues: return p.call.set_rank(p.index, p.call.prior(p.index) ? -1 : rank());
      case kDivideRows: return divide_rows();
      case kSumResiduals: return residuals();
      case kValueRatio: return value_ratio();
      case kNormProduct: return norm_product();
      case kFoldRows: return fold_rows();
    }
  }

  template <bool InRuns>
  BATCHLA_INLINE void multiply() const {
    const Operand* const operands = p.call.operands;
    const auto a = p.at(kA), b = p.at(kB), x = p.at(kX);
    const int m = operands[kX].rows, n = operands[kX].cols, depth = operands[kA].cols;
    // Of conj(a) b, the conjugate is made, so that only b ever needs a change in the loop.
    const bool flip_x = operands[kA].layout_flags,
               flip_b = flip_x != bool(operands[kB].layout_flags);
    for (int64 top = p.rows.first * kProductRows; top < m; top += p.rows.step * kProductRows) {
      for (int64 j = p.cols.first; j < n; j += p.cols.step) {
        const auto add_products = [&](T* sums, int first, int end) {
          for (int l = first; l < end; ++l) {
            const T y = flip_b ? -conjugate(b(l, j)) : -b(l, j);
            BATCHLA_UNROLL
            for (int r = 0; r < kProductRows; ++r) {
              sums[r] = minus_product(sums[r], a(smaller<int64>(top + r, m - 1), l), y);
            }
          }
        };
        T totals[kProductRows] = {};
        if constexpr (InRuns) {
          each_run(0, depth, [&](int first, int end) {
            T sums[kProductRows] = {};
            add_products(sums, first, end);
            BATCHLA_UNROLL
            for (int r = 0; r < kProductRows; ++r) totals[r] = totals[r] + sums[r];
          });
        } else {
          add_products(totals, 0, depth);
        }
        BATCHLA_UNROLL
        for (int r = 0; r < kProductRows; ++r) {
          if (top + r < m) x(top + r, j) = flip_x ? conjugate(totals[r]) : totals[r];
        }
      }
    }
  }

  BATCHLA_INLINE void apply_signs() const {
    const auto a = p.at(kA), r = p.at(kB);
    p.copy([&](int64 i, int64 j) { return a(i, j) * sign_of(real_part(r(i, i))); });
  }

  BATCHLA_INLINE void sort_by_size() const {
    const auto w = p.reals(kB), s = p.reals(kValues);
    const auto v = p.at(kA), u = p.at(kX), vh = p.at(kVh);
    const int n = p.value_count(), rows = p.call.flags & kVectors ? n : 0;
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
    const Real cutoff = p.call.has(kCutoff) ? p.reals(kCutoff)() : Real(p.call.cutoff);
    const Real atol = p.call.has(kAtol) ? p.reals(kAtol)() : Real(p.call.parameter);
    const Real largest = p.value_count() == 0 ? 0 : p.reals(kValues)();
    return rank_threshold(p.call.flags, cutoff, atol, largest, binade(p.size()).scale);
  }

  BATCHLA_INLINE int rank() const {
    const auto s = p.reals(kValues);
    const Real least = threshold();
    int count = 0;
    for (int k = 0; k < p.value_count(); ++k) count += s(k) > least;
    return count;
  }

  BATCHLA_INLINE void divide_rows() const {
    const auto s = p.reals(kValues);
    const auto a = p.at(kA);
    const Real least = threshold();
    const Real unit = binade(p.size()).unit;
    p.fill(kX, [&](int64 i, int64 j) {
      return s(i) > least ? quotient_at_scale(a(i, j), s(i), unit) : T(0);
    });
  }

  BATCHLA_INLINE void residuals() const {
    const auto u = p.at(kA), b = p.at(kB), c = p.at(kX);
    const auto y = p.reals(kResiduals);
    const int count = rank();
    for (int64 j = p.cols.first; j < p.call.operands[kB].cols; j += p.cols.step) {
      const Real sum = sum_of_squares<Real>(0, p.call.operands[kB].rows, [&](int i) {
        T rest = b(i, j);
        for (int l = 0; l < count; ++l) rest = minus_product(rest, u(i, l), c(l, j));
        return rest;
      });
      y(j) = p.call.prior(p.index) ? not_a_number<Real>() : sum;
    }
  }

  BATCHLA_INLINE void fold_rows() const {
    const auto a = p.at(kA), r = p.at(kR);
    const int last = p.call.operands[kX].rows - 1;
    p.fill(kX, [&](int64 i, int64 j) {
      if (i < last) return a(i, j);
      const auto each = [&](auto visit) {
        for (int k = last; k < p.call.operands[kA].rows; ++k) visit(a(k, j));
      };
      return T(length_of<T>(each, Alone()));
    });
    for (int64 j = p.cols.first; j < last && p.rows.first == 0; j += p.cols.step) r(last, j) = T(0);
  }

  BATCHLA_INLINE void value_ratio() const {
    const Real ratio = condition_from_values<Real>(p.call.routine, p.call.flags, p.value_count(),
                                                   p.reals(kValues));
    p.reals(kX)() = condition_number(ratio, p.call.prior(p.index));
  }

  BATCHLA_INLINE void norm_product() const {
    const int info = smaller(p.call.prior(p.index), 0);
    const auto norm = [&](int slot) {
      return column_norm<Real>(p.call.flags, p.steps(), p.at(slot));
    };
    p.reals(kX)() = condition_number(norm(kA) * norm(kB), info);
    p.call.report(p.index, info);
  }
};

}  // namespace batchla
