// A matrix H on its way to Schur's form, with the Z that keeps A Z = Z H.
//
// Both are in memory, and any team may work on them: see math/solo.hpp. The steps in this folder
// each end with a barrier.
#pragma once

#include "batchla/algorithms/eig/layout.hpp"
#include "batchla/math/solo.hpp"

namespace batchla::eig {

template <class Element, class AnyTeam, class Extent>
struct Similarity {
  using T = Element;
  using Team = AnyTeam;
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  using Mask = MaskOf<T>;
  static constexpr bool kReal = !Traits<T>::kComplex;
  static constexpr bool kSingle = sizeof(typename Traits<T>::Part) == 4;

  Team& team;
  T* memory;
  Extent n;
  bool has_z;  // Without it, only the blocks on H's diagonal are kept right.

  BATCHLA_INLINE T& spare(int j) const { return memory[j]; }
  BATCHLA_INLINE T& h(int i, int j) const { return memory[(i + 1) * (n | 1) + j]; }
  BATCHLA_INLINE T& z(int i, int j) const { return h(n + 2 + i, j); }

  template <class Visit>
  BATCHLA_INLINE void each(int first, int end, Visit visit) const {
    deal(team, first, end, visit);
  }

  template <class Visit>
  BATCHLA_INLINE void each_element(Visit visit) const {
    each(0, n, [&](int j) {
      for (int i = 0; i < n; ++i) visit(i, j);
    });
  }

  // Deals out H's rows from `first` to `end` and all of Z's, as pointers.
  template <class Visit>
  BATCHLA_INLINE void each_row(int first, int end, Visit visit) const {
    each(first, end + has_z * n, [&](int i) { visit(row_among(i, end)); });
  }

  BATCHLA_INLINE T* row_among(int i, int end) const { return &h(i < end ? i : i - end + n + 2, 0); }

  // sum + the products of left(k) and right(k), in two parts that do not wait for each other.
  template <class Left, class Right>
  static BATCHLA_INLINE T plus_dot(T sum, int first, int end, Left left, Right right) {
    T other = T(0);
    int k = first;
    for (; k + 1 < end; k += 2) {
      sum = plus_product(sum, left(k), right(k));
      other = plus_product(other, left(k + 1), right(k + 1));
    }
    return k < end ? plus_product(sum + other, left(k), right(k)) : sum + other;
  }

  BATCHLA_INLINE Mask any_member(Mask vote) const {
    return team.largest(select(vote, Real(1), Real(0))) > Real(0);
  }

  BATCHLA_INLINE Real largest() const {
    Real most = 0;
    each_element([&](int i, int j) { most = maximum(most, largest_part(h(i, j))); });
    return team.largest(most);
  }

  // A pair's imaginary part, once the Schur form is there.
  BATCHLA_INLINE Real imaginary(int j) const { return real_part(spare(j)); }

  BATCHLA_INLINE Complex<Real> value(int j) const {
    if constexpr (kReal) {
      return {h(j, j), imaginary(j)};
    } else {
      return h(j, j);
    }
  }
};

}  // namespace batchla::eig
