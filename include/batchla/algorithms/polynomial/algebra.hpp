// The algorithms in this folder are made of products and elementwise steps on square matrices. Each
// is written once, for an *algebra*, which knows where a matrix is held and which threads share it.
//
//   Square                       a matrix, whose elements are `x[at]` once it is `reserve`d
//   load(x, slot), store(slot, entry), report(info)
//   fill(x, entry)               x[at] = entry(at), which may read any square at that place
//   each(visit), each_diagonal(visit)
//   sum(term), largest(term)     over all places. Every thread gets the same bits.
//   share(writes)                calls `writes`, which alone may set the factors and the lines
//   set_left<Adjoint>(part, entry), set_right(part, entry)
//   right(i, j), line(which, i)  what was shared, for any thread to read
//   add_product(x, wanted, left_part, right_part)
//   add_gram(x, wanted)          adds right^H right to a Hermitian x, and may overwrite the factors
//   needs(mask)                  whether any matrix that runs in step with this one needs a step
//
// A matrix's bits must not depend on its neighbours, so a step that only they need leaves it alone.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/math/root.hpp"

namespace batchla::polynomial {

constexpr int kLines = 3;

// A place in a matrix. Only the algebra knows what `offset` counts.
struct At {
  int offset, i, j;
  bool diagonal;
};

// Reads a square, wherever an `entry` is wanted.
template <class Square>
struct Entries {
  const Square& x;
  BATCHLA_INLINE auto operator()(At at) const { return x[at]; }
};

template <class Square>
BATCHLA_INLINE Entries<Square> entries(const Square& x) {
  return {x};
}

// The largest part of any element, and whether all are finite.
template <class Algebra>
struct NormScan {
  using Real = RealOf<typename Algebra::Element>;
  Real largest;
  MaskOf<Real> finite;

  BATCHLA_INLINE NormScan(Algebra& algebra, const typename Algebra::Square& a)
      : largest(algebra.largest([&](At at) { return largest_part(a[at]); })),
        finite(is_zero(algebra.sum([&](At at) { return magnitude(a[at] * Real(0)); }))) {}
};

// The square of Frobenius's norm.
template <class Algebra>
BATCHLA_INLINE auto squared_norm(Algebra& algebra, const typename Algebra::Square& x) {
  using Real = RealOf<typename Algebra::Element>;
  return algebra.sum([&](At at) { return plus_square(Real(0), x[at]); });
}

template <class Algebra>
BATCHLA_INLINE auto real_trace(Algebra& algebra, const typename Algebra::Square& x) {
  using Real = RealOf<typename Algebra::Element>;
  return algebra.sum([&](At at) { return at.diagonal ? real_part(x[at]) : Real(0); });
}

// Stores a result, or NaN. Adding zero clears the signs of zeros, which masked steps can change.
template <class Algebra, class Index, class Entry>
BATCHLA_INLINE void deliver(Algebra& algebra, int slot, Index info, Entry entry) {
  using T = typename Algebra::Element;
  algebra.store(slot,
                [&](At at) { return select(is_zero(info), entry(at) + T(0), not_a_number<T>()); });
}

}  // namespace batchla::polynomial
