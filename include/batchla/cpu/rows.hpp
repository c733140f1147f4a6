// One matrix whose rows lie along a CPU's vectors.
#pragma once

#include <functional>

#include "batchla/cpu/pack.hpp"

namespace batchla::cpu {

// Combines the halves of a vector, until one number is left.
template <class S, class Combine>
BATCHLA_INLINE S over_lanes(Pack<S> x, Combine combine) {
  S values[Pack<S>::kLanes];
  memcpy(values, &x, sizeof(x));
#pragma GCC unroll 4
  for (int half = Pack<S>::kLanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane)
      values[lane] = combine(values[lane], values[lane + half]);
  }
  return values[0];
}

// `add(sum, i)` adds term i. One sum would wait on itself.
template <class Vector, class Add>
BATCHLA_INLINE Vector sum_in_chains(int first, int end, Add add) {
  constexpr int kChains = 4;
  Vector sums[kChains];
  for (Vector& sum : sums) sum = Vector(RealOf<Vector>(0));
  for (; first + kChains <= end; first += kChains) {
    for (int c = 0; c < kChains; ++c) sums[c] = add(sums[c], first + c);
  }
  for (; first < end; ++first) sums[0] = add(sums[0], first);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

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

  // From a matrix with so many columns.
  void load(Strided<T> a, int cols) const {
    for (int i = 0; i < rows; ++i) {
      for (int band = 0; band < bands; ++band) {
        const int first = band * kLanes, count = smaller(kLanes, cols - first);
        if constexpr (!Traits<T>::kComplex) {
          if (a.col_stride == sizeof(T)) {
            vector(i, band) = load_first<T>(&a(i, first), count);
            continue;
          }
        }
        vector(i, band) = spread(T(0));
        for (int lane = 0; lane < count; ++lane)
          set_lane(vector(i, band), lane, a(i, first + lane));
      }
    }
  }

  // Also finds the largest part of any element.
  bool is_finite(RealOf<T>& largest) const {
    FiniteProbe<Pack<RealOf<T>>> probe;
    Pack<RealOf<T>> most = 0;
    for (int e = 0; e < rows * bands; ++e)
      probe.show(values[e]), most = maximum(most, largest_part(values[e]));
    largest = over_lanes(most, [](auto p, auto q) { return maximum(p, q); });
    return !any(!probe.all_finite());
  }

  // One band of the sum of some rows, each times `weights[i]`.
  BATCHLA_INLINE Vector combination(int band, int first, int end, const T* weights) const {
    return sum_in_chains<Vector>(first, end, [&](Vector sum, int i) {
      return plus_product(sum, vector(i, band), spread(weights[i]));
    });
  }
};

}  // namespace batchla::cpu
