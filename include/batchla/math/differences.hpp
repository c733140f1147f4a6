// A real function's divided differences of higher orders, which stay accurate as their points meet.
//
// Points that are far apart use the usual recurrence. For a cluster, each term of Taylor's series
// has a divided difference with no division: the sum of all monomials of one degree in the points.
#pragma once

#include "batchla/math/function.hpp"

namespace batchla {

class DividedDifferences {
  static constexpr int kTerms = 24;

 public:
  BATCHLA_INLINE explicit DividedDifferences(RealFunction<double> f) : f_(f) {}

  // Of `Order` + 1 points, which it sorts.
  template <int Order>
  BATCHLA_INLINE double of(double* x) const {
    for (int end = Order; end > 0; --end) {
      for (int i = 0; i < end; ++i) swap_if(x[i] > x[i + 1], x[i], x[i + 1]);
    }
    double table[Order];
    BATCHLA_KEEP_ROLLED
    for (int i = 0; i < Order; ++i) table[i] = f_.slope(f_.point(x[i]), f_.point(x[i + 1]));
    BATCHLA_KEEP_ROLLED
    for (int order = 2; order <= Order; ++order) {
      BATCHLA_KEEP_ROLLED
      for (int i = 0; i + order <= Order; ++i) table[i] = next(order, x + i, table + i);
    }
    return table[0];
  }

 private:
  // `below` has the two differences of the order before.
  BATCHLA_INLINE double next(int order, const double* x, const double* below) const {
    const double low = x[0], high = x[order], p = f_.exponent();
    if (high <= f_.least()) return 0;
    if (low > f_.least()) {
      if (f_.is_whole_power() && 0 <= p && p < kTerms) {
        return sum_series(order, x, 0, 1, [&](int degree) { return double(degree == p); });
      }
      const double near = smaller(magnitude(low), magnitude(high)) / (8 * larger(magnitude(p), 1.));
      if (high - low <= (f_.is_exponential() ? 0.5 : near)) return of_cluster(order, x);
    }
    return (below[1] - below[0]) / (high - low);
  }

  BATCHLA_INLINE double of_cluster(int order, const double* x) const {
    if (!f_.is_exponential() && x[0] == 0) return 0;  // Of a high, whole power.
    const double unit = f_.is_exponential() ? 1 : x[0], p = f_.exponent();
    double coefficient = f_.is_power() ? p : 1;  // Of the first degree.
    double sum = sum_series(order, x, x[0], unit, [&](int degree) {
      if (degree > 1) coefficient *= (f_.is_exponential() ? 1 : p - (degree - 1)) / degree;
      return coefficient;
    });
    sum *= f_.is_logarithm() ? 1 / unit : f_.point(x[0]).shared;
    if (f_.is_power() && magnitude(p) == 0.5) sum = p > 0 ? sum / unit : sum / unit / unit;
    for (int k = 1; k < order; ++k) sum /= unit;
    return sum;
  }

  // Of the series in (x - centre) / unit. `coefficient` is called for each degree in turn, from 1.
  template <class Coefficient>
  static BATCHLA_INLINE double sum_series(int order, const double* x, double centre, double unit,
                                          Coefficient coefficient) {
    double monomials[kMostDirections + 1] = {}, sum = 0;
    BATCHLA_KEEP_ROLLED
    for (int degree = 1; degree < kTerms; ++degree) {
      const double weight = coefficient(degree);
      if (degree < order) continue;
      double fewer = degree == order;  // The sum for one point fewer.
      for (int i = 0; i <= order; ++i) {
        fewer = monomials[i] = multiply_add(monomials[i], (x[i] - centre) / unit, fewer);
      }
      if (weight != 0) sum += weight * fewer;
    }
    return sum;
  }

  RealFunction<double> f_;
};

}  // namespace batchla
