// The real functions that are applied to a Hermitian matrix's eigenvalues, and their slopes.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla {

// The exponential, the logarithm or a power, as the flags say, of what has been raised to a floor.
template <class Real>
class RealFunction {
 public:
  BATCHLA_INLINE RealFunction(int flags, double floor, double exponent)
      : flags_(flags), floor_(floor), exponent_(flags & kLogarithmic ? 0 : exponent) {}

  BATCHLA_INLINE bool is_exponential() const { return flags_ & kExponential; }
  BATCHLA_INLINE bool is_logarithm() const { return flags_ & kLogarithmic; }
  BATCHLA_INLINE bool is_power() const { return !is_exponential() && !is_logarithm(); }
  BATCHLA_INLINE bool is_whole_power() const { return is_power() && rint(exponent_) == exponent_; }
  BATCHLA_INLINE double exponent() const { return exponent_; }

  // Up to here the function is constant.
  BATCHLA_INLINE Real least() const {
    return is_exponential() || is_whole_power() ? floor_ : larger<Real>(floor_, 0);
  }

  // Whether an eigenvalue is in the domain, beside the largest modulus of all n.
  BATCHLA_INLINE bool admits(Real x, Real largest, int n) const {
    if (!(magnitude(x) < infinity<Real>())) return false;
    x = larger(x, floor_);
    if (is_exponential()) return true;
    if (is_whole_power()) return exponent_ >= 0 || x != 0;
    return exponent_ > 0 ? x >= -8 * kRoundoff<Real> * n * largest : x > 0;
  }

  BATCHLA_INLINE Real operator()(Real x) const {
    x = larger(x, least());
    if (is_exponential()) return exponential(x);
    if (is_logarithm()) return log(x);
    if (is_root()) return exponent_ > 0 ? square_root(x) : 1 / square_root(x);
    return power(x, exponent_);
  }

  // An eigenvalue, with the work that all its slopes share.
  struct Point {
    Real x, shared;
  };

  BATCHLA_INLINE Point point(Real x) const {
    const Real y = larger(x, least());
    if (!is_power()) return {x, (*this)(y)};
    return {x, is_root() ? square_root(y) : power(y, exponent_ - 1)};
  }

  // The divided difference, which is the derivative where the points meet. No digits cancel.
  BATCHLA_INLINE Real slope(Point low, Point high) const {
    swap_if(low.x > high.x, low, high);
    if (high.x <= least()) return 0;
    const Real share = low.x < least() ? (high.x - least()) / (high.x - low.x) : 1;
    low.x = larger(low.x, least());
    return share * smooth_slope(low, high);
  }

 private:
  BATCHLA_INLINE bool is_root() const { return magnitude(exponent_) == 0.5; }
  static BATCHLA_INLINE bool is_odd(double whole) { return rint(whole / 2) != whole / 2; }

  // The digits that the exponent loses in single precision would show in a large or small x.
  static BATCHLA_INLINE Real power(Real x, double exponent) {
    const Real rounded = exponent, lost = exponent - rounded;
    Real y = pow(magnitude(x), rounded);
    if (lost != 0 && y > 0 && y < infinity<Real>()) y *= 1 + lost * Real(log(magnitude(x)));
    return x < 0 && is_odd(exponent) ? -y : y;
  }

  // log(high / low), for 0 <= low <= high.
  static BATCHLA_INLINE Real log_ratio(Real low, Real high) {
    const Real excess = (high - low) / low;
    return excess < infinity<Real>() ? log1p(excess) : log(high) - log(low);
  }

  BATCHLA_INLINE Real smooth_slope(Point low, Point high) const {
    const Real gap = high.x - low.x;
    if (is_exponential()) return high.shared * (gap > 0 ? Real(expm1(-gap)) / -gap : 1);
    if (is_logarithm()) return gap > 0 ? log_ratio(low.x, high.x) / gap : 1 / high.x;
    if (is_root()) {
      const Real inverse = 1 / (low.shared + high.shared);
      return exponent_ > 0 ? inverse : -inverse / (low.shared * high.shared);
    }
    if (exponent_ == 0) return 0;
    if (gap == 0) return Real(exponent_) * high.shared;
    // From the point whose power is larger, by the ratio of the other's power to it.
    const bool changes_sign = low.x < 0 && high.x > 0 && is_odd(exponent_);
    swap_if(magnitude(low.x) > magnitude(high.x), low, high);
    const Real decay = Real(magnitude(exponent_)) * log_ratio(magnitude(low.x), magnitude(high.x));
    const Real ratio_less_one = changes_sign ? -2 - Real(expm1(-decay)) : Real(expm1(-decay));
    swap_if(exponent_ < 0, low, high);
    return high.shared * ratio_less_one * (high.x / (low.x - high.x));
  }

  int flags_;
  Real floor_;
  double exponent_;
};

// By how much kSkewSolve multiplies an element in the eigenvectors' basis. A sum that rounding
// cannot tell from zero gives zero.
template <class Real>
BATCHLA_INLINE Real over_sum(Real x, Real y, Real largest) {
  return magnitude(x + y) <= 2 * kRoundoff<Real> * largest ? 0 : 1 / (x + y);
}

// An element of a first derivative, or of kSkewSolve's result, in the eigenvectors' basis. The
// direction `e` is in that basis too. `prepared` has what the slopes share for each of the n rising
// values `w`, which are NaN for a matrix that failed.
template <class Real, class Values, class Direction>
BATCHLA_INLINE auto weighed(const RealFunction<Real>& f, bool is_skew, int n, const Values& w,
                            const Values& prepared, const Direction& e, int i, int j) {
  const auto part = hermitian_mean(e(i, j), is_skew ? -e(j, i) : e(j, i));
  const Real largest = larger(-w(0), w(n - 1));
  if (largest != largest) return part * largest;
  return part * (is_skew ? 2 * over_sum(w(i), w(j), largest)
                         : f.slope({w(i), prepared(i)}, {w(j), prepared(j)}));
}

}  // namespace batchla
