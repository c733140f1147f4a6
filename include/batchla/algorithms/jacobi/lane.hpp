// What Jacobi's iterations with one matrix in each lane share.
#pragma once

#include "batchla/math/matrix.hpp"
#include "batchla/math/reflector.hpp"
#include "batchla/math/rotation.hpp"
#include "batchla/math/triangle.hpp"

namespace batchla::lane {

// The largest part of any element, and whether all are finite.
template <class T>
struct NormScan {
  RealOf<T> largest = 0;
  MaskOf<T> finite;

  template <class Rows, class Cols>
  BATCHLA_INLINE explicit NormScan(Matrix<T, Rows, Cols>& a) : finite(all_finite(a)) {
    a.each([&](T x, int, int) { largest = maximum(largest, largest_part(x)); });
  }

  // `unfinished` is what `sweep_until_done` returned.
  BATCHLA_INLINE IndexOf<T> info(MaskOf<T> unfinished) const {
    using Index = IndexOf<T>;
    return select(finite, select(unfinished, Index(kNotConverged), Index(0)), Index(kNotFinite));
  }
};

// What lies outside a triangle that `flags` names need not be read.
template <class Source, class T, class Rows, class Cols>
BATCHLA_INLINE void load_matrix(const Source& from, Matrix<T, Rows, Cols>& a, int flags) {
  a.each([&](T& x, int i, int j) {
    x = in_triangle(flags, i, j) ? from.template load<T>(i, j) : T(0);
  });
}

template <class Destination, class T, class Rows, class Cols>
BATCHLA_INLINE void store_matrix(const Destination& to, Matrix<T, Rows, Cols>& a) {
  a.each([&](T x, int i, int j) { to.store(x, i, j); });
}

// An iteration may be given a head start, which changes the scaled matrix and the basis that began
// as the identity. It returns the lanes that still need rotations. See first_basis.hpp.
struct FromIdentity {
  template <class AnyMatrix, class Basis, class Mask>
  BATCHLA_INLINE Mask operator()(AnyMatrix&, Basis&, Mask wanted) const {
    return wanted;
  }
};

// Visits each pair once, by rows. Returns whether a rotation was significant.
template <class Mask, int N, class Plan, class Apply>
BATCHLA_INLINE Mask sweep(Fixed<N>, Mask active, Plan plan, Apply apply) {
  Mask significant = active && !active;
  BATCHLA_UNROLL
  for (int p = 0; p < N; ++p) {
    BATCHLA_UNROLL
    for (int q = 0; q < N; ++q) {
      if (q <= p) continue;
      const auto rotation = plan(p, q, active);
      apply(p, q, rotation);
      significant = rotation.significant || significant;
    }
  }
  return significant;
}

// Pairs with the same sum share no index, so a CPU can work out their rotations side by side.
// Taking them together is equivalent to going by rows.
template <class Mask, int N, class Plan, class Apply>
BATCHLA_INLINE Mask sweep(AtMost<N> n, Mask active, Plan plan, Apply apply) {
  Mask significant = active && !active;
  decltype(plan(0, 1, active)) rotations[N];
  for (int sum = 1; sum < 2 * n - 2; ++sum) {
    const int first = larger(sum + 1 - n, 0), end = ceil_div(sum, 2);
    for (int p = first; p < end; ++p) rotations[p] = plan(p, sum - p, active);
    for (int p = first; p < end; ++p) {
      const auto rotation = rotations[p];
      if (any(rotation.rotates)) apply(p, sum - p, rotation);
      significant = rotation.significant || significant;
    }
  }
  return significant;
}

// `plan(p, q, active)` returns a rotation for `apply(p, q, rotation)`. Returns the lanes that ran
// out of sweeps.
template <class Mask, class Order, class Plan, class Apply>
BATCHLA_INLINE Mask sweep_until_done(Order n, Mask active, Plan plan, Apply apply) {
  BATCHLA_KEEP_ROLLED
  for (int sweeps = 0; sweeps < max_sweeps(n) && any(active); ++sweeps) {
    active = sweep(n, active, plan, apply);
  }
  return active;
}

template <class T, class Rows, class Cols>
BATCHLA_INLINE void rotate_columns(Matrix<T, Rows, Cols>& a, int p, int q, const Rotation<T>& by) {
  BATCHLA_UNROLL
  for (int i = 0; i < a.rows; ++i) by.apply(a(i, p), a(i, q));
}

// In a CPU vector, a lane that is done is rotated by the identity until its neighbours are, which
// can change the signs of its zeros.
template <class T, class Rows, class Cols>
BATCHLA_INLINE void clear_signs_of_zeros(Matrix<T, Rows, Cols>& a) {
  if constexpr (!kOnDevice) a.each([](T& x, int, int) { x = x + T(0); });
}

template <class Mask, class AnyMatrix>
BATCHLA_INLINE void swap_columns_if(Mask wanted, AnyMatrix& a, int p, int q) {
  BATCHLA_UNROLL
  for (int i = 0; i < a.rows; ++i) swap_if(wanted, a(i, p), a(i, q));
}

// Puts the keys in falling order, and the matrices' columns with them.
template <class Keys, class... Matrices>
BATCHLA_INLINE void sort_columns(Keys& keys, Matrices&... matrices) {
  BATCHLA_UNROLL
  for (int round = 0; round < keys.rows; ++round) {
    BATCHLA_UNROLL
    for (int j = round % 2 + 1; j < keys.rows; j += 2) {
      const auto wrong = keys(j) > keys(j - 1);
      swap_if(wrong, keys(j - 1), keys(j));
      (swap_columns_if(wrong, matrices, j - 1, j), ...);
    }
  }
}

// For a size that only a CPU has, Batcher's network takes fewer exchanges.
template <class Real, int N, class... Matrices>
BATCHLA_INLINE void sort_columns(Matrix<Real, AtMost<N>>& keys, Matrices&... matrices) {
  const int n = keys.rows;
  for (int run = 1; run < n; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int p = 0, q = gap; q < n; ++p, ++q) {
        if ((p & gap) != (gap == run ? 0 : gap) || (p ^ q) >= 2 * run) continue;
        const auto wrong = keys(q) > keys(p);
        if (!any(wrong)) continue;
        swap_if(wrong, keys(p), keys(q));
        (swap_columns_if(wrong, matrices, p, q), ...);
      }
    }
  }
}

// One-sided Jacobi: rotates the columns of the scaled `a` until they are orthogonal, and sorts them
// by their `lengths`. The columns of `companion` go along. Returns the lanes that did not converge.
template <class T, class Rows, class Cols, class Companion>
BATCHLA_INLINE MaskOf<T> orthogonalize(Matrix<T, Rows, Cols>& a, Companion& companion,
                                       Matrix<RealOf<T>, Cols>& lengths, MaskOf<T> wanted) {
  const auto plan = [&](int p, int q, MaskOf<T> active) {
    RealOf<T> xx = 0, yy = 0;
    T xy = T(0);
    BATCHLA_UNROLL
    for (int i = 0; i < a.rows; ++i) {
      xx = plus_square(xx, a(i, p));
      yy = plus_square(yy, a(i, q));
      xy = plus_inner(xy, a(i, p), a(i, q));
    }
    return Rotation<T>::of_vectors(xx, yy, xy, a.rows, active);
  };
  const auto apply = [&](int p, int q, const Rotation<T>& rotation) {
    rotate_columns(a, p, q, rotation);
    rotate_columns(companion, p, q, rotation);
  };
  const auto unfinished = sweep_until_done(a.cols, wanted, plan, apply);
  clear_signs_of_zeros(a);
  clear_signs_of_zeros(companion);
  lengths.each([&](RealOf<T>& length, int j, int) {
    length = length_of<T>(EachInColumn<Matrix<T, Rows, Cols>>{a, 0, j}, Alone());
  });
  sort_columns(lengths, a, companion);
  return unfinished;
}

template <class Index, class T>
BATCHLA_INLINE T nan_if_failed(Index info, T x) {
  return select(is_zero(info), x, not_a_number<T>());
}

}  // namespace batchla::lane
