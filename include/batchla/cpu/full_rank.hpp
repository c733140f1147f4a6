// The parts of kTruncatedSolve that the `lapack` back end does not leave to an SVD. All of a call's
// batch shares one matrix R in kA, and has room for its inverse in kInverse.
#pragma once

#include "batchla/cpu/dtypes.hpp"
#include "batchla/math/condition.hpp"
#include "batchla/math/sum.hpp"
#include "batchla/passes/pass.hpp"

namespace batchla::cpu {

// As a GPU's team does, from R's comparison matrix. See algorithms/lstsq/team.cuh. This needs no
// inverse, and only borrows its memory.
template <class T>
bool is_far_from_singular(const MatrixPart<T>& p) {
  using Real = RealOf<T>;
  const int n = p.steps();
  const auto r = p.at(kA);
  Real* const y = &p.template at<Real>(kInverse)();
  Real largest = 0, squares = 0;
  for (int k = 0; k < n; ++k) largest = maximum(largest, largest_part(r(k, k)));
  const Real scale = binade(largest).scale;
  for (int i = n - 1; i >= 0; --i) {
    Real sum = 1, row = plus_square(Real(0), r(i, i) * scale);
    for (int j = i + 1; j < n; ++j) {
      sum += magnitude(r(i, j) * scale) * y[j], row = plus_square(row, r(i, j) * scale);
    }
    y[i] = sum / largest_part(r(i, i) * scale), squares += row;
  }
  for (int i = 0; i < n; ++i) {
    const Real z = y[i] / largest_part(r(i, i) * scale);
    if (!proves_full_rank(squares, z, n, p.call.cutoff)) return false;
    for (int j = i + 1; j < n; ++j) y[j] += magnitude(r(i, j) * scale) * z;
  }
  return true;
}

// With kSpectrum, the singular values are already in kValues.
template <class T>
bool has_full_rank(const MatrixPart<T>& p) {
  using Real = RealOf<T>;
  const int n = p.steps();
  const auto r = p.at(kA), inverse = p.at(kInverse);
  Real largest = 0, squares = 0, inverse_squares = 0;
  for (int k = 0; k < n; ++k) largest = maximum(largest, largest_part(r(k, k)));
  const Binade<Real> size = binade(largest);
  for (int i = 0; i < n; ++i) {
    for (int j = i; j < n; ++j) {
      squares = plus_square(squares, r(i, j) * size.scale);
      inverse_squares = plus_square(inverse_squares, inverse(i, j) * size.unit);
    }
  }
  if (!(p.call.flags & kSpectrum))
    return proves_full_rank(squares, inverse_squares, n, p.call.cutoff);
  const auto s = p.template at<Real>(kValues);
  return isfinite(inverse_squares) && s(n - 1) > s(0) * Real(p.call.cutoff);
}

// Until it `has_inverse`, this may fail to prove a rank that is full.
inline bool is_of_full_rank(const Call& call, bool has_inverse) {
  bool full = false;
  with_dtype(call.dtype, [&](auto value) {
    const MatrixPart<decltype(value)> p{call, 0};
    full = has_inverse ? has_full_rank(p) : is_far_from_singular(p);
  });
  return full;
}

// Adds to the residuals the rows of Q^H b that lie below R. At full rank they are all there is.
inline void finish_solutions(const Call& call, bool full_rank) {
  const int n = call.operands[kA].cols;
  with_dtype(call.dtype, [&](auto value) {
    using T = decltype(value);
    for (int64 index = 0; index < call.count; ++index) {
      const auto c = call.matrix<T>(kB, index);
      const auto residuals = call.matrix<RealOf<T>>(kResiduals, index);
      for (int j = 0; j < call.operands[kB].cols; ++j) {
        const auto entry = [&](int i) { return c(i, j); };
        residuals(j) = (full_rank ? 0 : residuals(j)) +
                       sum_of_squares<RealOf<T>>(n, call.operands[kB].rows, entry);
      }
      if (full_rank) call.set_rank(index, n), call.report(index, 0);
    }
  });
}

}  // namespace batchla::cpu
