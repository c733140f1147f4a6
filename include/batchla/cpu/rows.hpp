// One square matrix whose rows lie along a CPU's vectors.
#pragma once

#include "batchla/cpu/pack.hpp"

namespace batchla::cpu {

// A *band* is as many columns as a vector has lanes. Its rows lie together in memory, so a loop
// down them streams. Lanes past the last column are zero.
template <class T>
struct Rows {
  using Vector = Packed<T>;
  static constexpr int kLanes = Pack<RealOf<T>>::kLanes;

  Vector* values;
  int rows, bands;

  static int bands_for(int cols) { return ceil_div(cols, kLanes); }

  BATCHLA_INLINE Vector& vector(int i, int band) const { return values[band * rows + i]; }

  BATCHLA_INLINE T operator()(int i, unsigned j) const {
    return get_lane(vector(i, j / kLanes), j % kLanes);
  }

  BATCHLA_INLINE void set(int i, unsigned j, T x) const {
    set_lane(vector(i, j / kLanes), j % kLanes, x);
  }

  static BATCHLA_INLINE Vector spread(T x) {
    if constexpr (Traits<T>::kComplex) {
      return {x.re, x.im};
    } else {
      return x;
    }
  }

  void clear() const {
    for (int e = 0; e < rows * bands; ++e) values[e] = spread(T(0));
  }

  // Sets each element of the square to `entry(i, j)`.
  template <class Entry>
  void fill(Entry entry) const {
    for (int band = 0; band < bands; ++band) {
      const int first = band * kLanes, count = smaller(kLanes, rows - first);
      for (int i = 0; i < rows; ++i) {
        vector(i, band) = spread(T(0));
        for (int lane = 0; lane < count; ++lane) {
          set_lane(vector(i, band), lane, T(entry(i, first + lane)));
        }
      }
    }
  }

  // One band of the sum of some rows, each times `weights[i]`.
  BATCHLA_INLINE Vector combination(int band, int first, int end, const T* weights) const {
    constexpr int kChains = 4;
    Vector sums[kChains];
    for (Vector& sum : sums) sum = spread(T(0));
    const auto add = [&](Vector& sum, int i) {
      sum = plus_product(sum, vector(i, band), spread(weights[i]));
    };
    for (; first + kChains <= end; first += kChains) {
      for (int c = 0; c < kChains; ++c) add(sums[c], first + c);
    }
    for (; first < end; ++first) add(sums[0], first);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

}  // namespace batchla::cpu
